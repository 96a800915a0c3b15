// The dynamic slice with its bounds on the device: one thread clamps them, and then many copy.
#pragma once

#include "engine/ops/movement/slice_window.h"
#include "engine/runtime/cuda/kernels/memory.h"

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
  int64_t offset;
  std::array<int64_t, kMostSlicedRank> counts;
  std::array<int64_t, kMostSlicedRank> strides;
};

/// Operands: the Windows to be made, and the dense starts, ends and, if there are any, steps.
struct ClampBounds {
  struct Axis {
    Cut cut;
    Extent source;
    int64_t stride = 0;
    Extent result;
  };

  SHAPEWRIGHT_PORTABLE Window window(const Memory& memory, const Axis& axis) const {
    const int64_t length = memory.length(axis.source);
    if (axis.cut.kind == Cut::Kind::whole) return {0, length, 1};
    const auto bound = [&](size_t list) {
      return memory.at[list + 1] ? load<int64_t>(memory.at[list + 1], axis.cut.entry, types[list]) : 1;
    };
    return axis.cut.window(length, bound(0), bound(1), bound(2));
  }

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t /*item*/) const {
    Windows& windows = *memory.as<Windows>(0);
    windows.rows = 1;
    windows.offset = 0;
    for (int index = 0; index < rank; ++index) {
      const Axis& axis = axes[index];
      Window found = window(memory, axis);
      // Inference gave the result's extent, and no memory access may rest on that.
      if (found.count > axis.result.bound || found.count < (axis.result.cell == 0 ? axis.result.bound : 0)) {
        memory.decline();
        found.count = 0;
      }
      if (axis.result.cell != 0) memory.status[axis.result.cell] = found.count;
      windows.rows *= found.count;
      windows.offset += found.count > 0 ? found.start * axis.stride : 0;
      windows.counts[index] = found.count;
      windows.strides[index] = found.count > 1 ? found.step * axis.stride : 0;
    }
  }

  int rank = 0;
  std::array<Axis, kMostSlicedRank> axes{};
  std::array<ElementType, 3> types{};
  int64_t items = 1;
};

/// Operands: the target, the source and the Windows. The axes past `rank` are one row of adjacent units.
struct CopyWindows {
  /// The grid is laid out for the bounds, but no thread walks the padding.
  SHAPEWRIGHT_PORTABLE int64_t live_items(const Memory& memory) const {
    return memory.as<Windows>(2)->rows * units_per_row;
  }

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const Windows& windows = *memory.as<Windows>(2);
    int64_t target = item % units_per_row * unit;
    int64_t source = windows.offset + target;
    item /= units_per_row;
    for (int axis = rank; axis-- > 0; item /= windows.counts[axis]) {
      target += item % windows.counts[axis] * target_strides[axis];
      source += item % windows.counts[axis] * windows.strides[axis];
    }
    move_unit(memory.at[0] + target, memory.at[1] + source, unit);
  }

  int rank = 0;
  std::array<int64_t, kMostSlicedRank> target_strides{};
  int unit = 1;
  int64_t units_per_row = 1;
  int64_t items = 0;
};

}  // namespace shapewright::exec::gpu
