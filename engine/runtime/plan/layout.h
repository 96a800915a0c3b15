// Where a tensor's elements lie in memory. Slices, transposes, broadcasts and most reshapes only change the
// layout, so a chain of them costs at most one copy.
#pragma once

#include "engine/ops/context.h"

namespace shapewright::exec {

using Dims = std::vector<int64_t>;
/// Axes as they lie in memory, outermost first.
using AxisOrder = std::vector<size_t>;

int64_t element_count(std::span<const int64_t> dims);

/// Element `i` is at `offset + i . strides`, counted in elements. A stride may be 0 or negative.
struct Layout {
  Dims dims;
  Dims strides;
  int64_t offset = 0;

  /// Row-major, without gaps.
  static Layout dense(Dims dims, int64_t offset = 0);
  static Layout dense_in(std::span<const size_t> order, Dims dims, int64_t offset = 0);

  size_t rank() const { return dims.size(); }
  int64_t size() const { return element_count(dims); }
  bool is_dense() const;
  /// Whether an axis is broadcast.
  bool repeats() const;
  /// By falling strides. An axis of length 1 or of stride 0 keeps its place.
  AxisOrder order() const;

  /// The result of an op's index map, whose expressions are constants.
  Layout moved(std::span<const AxisMap> maps, Dims new_dims) const;
  /// The same elements in the same order. Nothing if no strides can say that.
  std::optional<Layout> reshaped(Dims new_dims) const;
  /// Repeats axes of length 1, and adds leading ones, to reach `new_dims`.
  Layout broadcast(Dims new_dims) const;
  Layout sliced(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// Axis `i` of the result is axis `order[i]` of this.
  Layout permuted(std::span<const size_t> order) const;
  Layout swapped(size_t axis, size_t other) const;
  /// The axes that `is_last` marks go behind the others.
  Layout with_last(const std::vector<bool>& is_last) const;
  /// Only the axes in [first, last), the others held at index 0.
  Layout axes(size_t first, size_t last) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace shapewright::exec
