// Gathers and scatters whose indices count through a window of their data, each place once and in order.
#pragma once

#include "engine/analysis/facts/progressions.h"

namespace shapewright {

struct IndexWindow {
  /// For the first axes of the data. A `Gather` has one start, on its axis, and the shape of its indices.
  std::vector<Expr> starts;
  std::vector<Expr> counts;
  /// The axes of the indices, all of length 1, that stand for no axis of the data.
  std::vector<int64_t> extra_axes = {};
};

/// Nothing unless the node is such, and all its indices are proved to be in range.
std::optional<IndexWindow> index_window(const Node& node, const Proves& proves);

}  // namespace shapewright
