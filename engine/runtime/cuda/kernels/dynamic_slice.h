// The dynamic slice with its bounds on the device: one thread clamps them, and then many copy.
#pragma once

#include "engine/ops/movement/slice_window.h"
#include "engine/runtime/cuda/kernels/copy.h"

namespace shapewright::exec::gpu {

inline constexpr int kMostSlicedRank = 8;

/// A constant with the operators of `Expr`. Sums wrap, which only bounds that are refused can make them do.
struct Number {
  constexpr Number(int64_t number) : value(number) {}  // NOLINT(google-explicit-constructor)
  static constexpr bool is_constant() { return true; }
  constexpr int64_t offset() const { return value; }
  bool operator==(const Number&) const = default;

  friend constexpr Number operator+(Number a, Number b) { return static_cast<uint64_t>(a.value) + b.value; }
  friend constexpr Number operator-(Number a, Number b) { return static_cast<uint64_t>(a.value) - b.value; }
  friend constexpr Number operator-(Number a) { return 0 - a; }
  friend constexpr Number operator&&(Number a, Number b) { return a.value != 0 && b.value != 0; }
  friend constexpr Number operator||(Number a, Number b) { return a.value != 0 || b.value != 0; }
  friend constexpr Number eq(Number a, Number b) { return a.value == b.value; }
  friend constexpr Number ge(Number a, Number b) { return a.value >= b.value; }
  friend constexpr Number gt(Number a, Number b) { return a.value > b.value; }
  friend constexpr Number select(Number condition, Number a, Number b) {
    return condition.value != 0 ? a : b;
  }
  friend constexpr Number min(Number a, Number b) { return select(gt(a, b), b, a); }
  friend constexpr Number max(Number a, Number b) { return select(gt(a, b), a, b); }
  /// `a` is not negative, and `b` is positive.
  friend constexpr Number ceil_div(Number a, Number b) { return a == 0 ? 0 : (a.value - 1) / b.value + 1; }

  int64_t value;
};

/// A negative count refuses the bounds.
using Window = WindowOf<int64_t>;

/// How one axis is cut.
struct Cut {
  enum class Kind : uint8_t { whole, onnx, numpy, single_index, sized };

  /// `end` is a size if the kind is `sized`.
  constexpr Window window(int64_t length, int64_t start, int64_t end, int64_t step) const {
    if (step == 0 || (step < 0 && kind == Kind::single_index)) return {0, -1, 1};
    bool fits = true;
    const auto require = [&](Number condition) { fits = fits && condition == 1; };
    const SlicedAxis<Number> axis(length);
    const auto found = kind == Kind::onnx    ? axis.clamped({start, end, step}, SliceDialect::onnx)
                       : kind == Kind::numpy ? axis.range({start, end, step}, has_open_start, has_open_end)
                       : kind == Kind::sized ? axis.sized(start, end, require)
                                             : axis.single(start, require);
    return {found.start.value, fits ? found.count.value : -1, found.step.value};
  }

  Kind kind = Kind::whole;
  int entry = 0;  // in the lists of bounds
  bool has_open_start = false;
  bool has_open_end = false;
};

/// What the first kernel leaves for the second. Offsets and strides are in bytes of the source.
struct Windows {
  int64_t rows;
  int64_t row_bytes;
  int64_t offset;
  std::array<int64_t, kMostSlicedRank> counts;
  std::array<int64_t, kMostSlicedRank> strides;
};

/// A slice whose dense starts, ends and, if there are any, steps are the operands from `first_list` on.
struct Bounds {
  struct Axis {
    Cut cut;
    Extent source;
    int64_t stride = 0;
    Extent result;
  };

  /// Empty, with a negative count, if the bounds are refused.
  SHAPEWRIGHT_PORTABLE Window window(const Memory& memory, const Axis& axis, int64_t length) const {
    if (axis.cut.kind == Cut::Kind::whole) return {0, length, 1};
    const auto bound = [&](int list) {
      return list < lists ? load<int64_t>(memory.at[first_list + list], axis.cut.entry, types[list]) : 1;
    };
    Window found = axis.cut.window(length, bound(0), bound(1), bound(2));
    // Inference gave the result's extent, and no memory access may rest on that.
    if (found.count > axis.result.bound || found.count < (axis.result.cell == 0 ? axis.result.bound : 0))
      found.count = -1;
    return found;
  }

  /// For one thread: the same, but it sets the result's length, or declines.
  SHAPEWRIGHT_PORTABLE Window settle(const Memory& memory, const Axis& axis) const {
    Window found = window(memory, axis, memory.length(axis.source));
    if (found.count < 0) {
      memory.decline();
      found.count = 0;
    }
    if (axis.result.cell != 0) memory.status[axis.result.cell] = found.count;
    return found;
  }

  int rank = 0;
  std::array<Axis, kMostSlicedRank> axes{};
  int first_list = 1;
  int lists = 0;
  std::array<ElementType, 3> types{};
};

/// Operands: the Windows to be made, and the lists.
struct ClampBounds {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t /*item*/) const {
    auto& windows = memory.element<Windows>(0, 0);
    windows.rows = 1;
    windows.row_bytes = row_bytes;
    windows.offset = 0;
    for (int index = 0; index < bounds.rank; ++index) {
      const Bounds::Axis& axis = bounds.axes[index];
      const Window found = bounds.settle(memory, axis);
      (index < outer_rank ? windows.rows : windows.row_bytes) *= found.count;
      windows.offset += found.count > 0 ? found.start * axis.stride : 0;
      windows.counts[index] = found.count;
      windows.strides[index] = found.count > 1 ? found.step * axis.stride : 0;
    }
  }

  Bounds bounds;
  /// An axis from here on has adjacent elements in its window, and so makes the rows longer.
  int outer_rank = 0;
  int64_t row_bytes = 0;
  int64_t items = 1;
};

/// Operands: the target, the source and the Windows. Rows move in units, or with a unit of 0 in `move_piece`.
struct CopyWindows {
  SHAPEWRIGHT_PORTABLE int64_t items_in(int64_t row_bytes) const {
    return unit == 0 ? pieces_in(row_bytes) : divide(row_bytes, unit).quotient;
  }
  /// The grid is laid out for the bounds, but no thread walks the padding.
  SHAPEWRIGHT_PORTABLE int64_t live_items(const Memory& memory) const {
    const auto& windows = *reinterpret_cast<const Windows*>(memory.at[2]);
    return windows.rows * items_in(windows.row_bytes);
  }

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto& windows = *reinterpret_cast<const Windows*>(memory.at[2]);
    auto [row, place] = divide(item, items_in(windows.row_bytes));
    std::byte* target = memory.at[0];
    std::byte* source = memory.at[1] + windows.offset;
    for (int axis = rank; axis-- > 0;) {
      const Division index = axis == 0 ? Division{0, row} : divide(row, windows.counts[axis]);
      target += index.remainder * target_strides[axis];
      source += index.remainder * windows.strides[axis];
      row = index.quotient;
    }
    if (unit == 0) return move_piece(target, source, windows.row_bytes, place);
    move_unit(target + place * unit, source + place * unit, unit);
  }

  int rank = 0;
  std::array<int64_t, kMostSlicedRank> target_strides{};
  int unit = 1;
  int64_t items = 0;
};

}  // namespace shapewright::exec::gpu
