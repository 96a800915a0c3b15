// The dynamic slice with its bounds on the device: one thread clamps them, and then many copy.
#pragma once

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {

inline constexpr int kMostSlicedRank = 8;

/// The indices `start + i * step` for `i` in [0, count). A negative count refuses the bounds.
struct Window {
  int64_t start = 0;
  int64_t count = -1;
  int64_t step = 1;
};

/// How one axis is cut. This is `clamp_bounds` and its callers in engine/ops, for plain numbers.
struct Cut {
  enum class Kind : uint8_t { whole, onnx, numpy, single_index, sized };

  SHAPEWRIGHT_PORTABLE static int64_t clamped(int64_t bound, int64_t length, int64_t low, int64_t high) {
    return bound >= 0 ? (bound < high ? bound : high) : bound + length > low ? bound + length : low;
  }

  /// `end` is a size if the kind is `sized`.
  SHAPEWRIGHT_PORTABLE Window window(int64_t length, int64_t start, int64_t end, int64_t step) const {
    if (kind == Kind::sized) {
      if (start < 0 || start > length || end < -1 || end > length - start) return {};
      return {start, end == -1 ? length - start : end};
    }
    if (kind == Kind::single_index) {
      if (step <= 0 || start < -length || start >= length) return {};
      return {start < 0 ? start + length : start, 1};
    }
    if (step == 0) return {};
    const bool is_endless = has_open_end || (kind == Kind::onnx && (end == INT32_MAX || end == INT64_MAX));
    if (step > 0) {
      start = has_open_start ? 0 : clamped(start, length, 0, length);
      end = is_endless ? length : clamped(end, length, 0, length);
      return {start, end > start ? (end - start - 1) / step + 1 : 0, step};
    }
    const int64_t lowest = kind == Kind::onnx && length > 0 ? 0 : -1;
    start = has_open_start ? length - 1 : clamped(start, length, lowest, length - 1);
    end = is_endless ? -1 : clamped(end, length, -1, length - 1);
    return {start, start > end ? (end - start + 1) / step + 1 : 0, step};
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
    if (axis.cut.kind == Cut::Kind::whole) return {0, length};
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
