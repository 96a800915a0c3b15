// Numbers that look like an old size, in the nodes that this size reaches.
#pragma once

#include <set>

#include "engine/adapt/resize/extents.h"

namespace shapewright {

class Lookalikes {
 public:
  explicit Lookalikes(const ChangedSizes& sizes) : sizes_(sizes) {}

  /// Why a number in the node may stand for an old size, or nothing. It must see each node in order, with its
  /// new types.
  std::string visit(const Node& node);
  /// Before the nodes of a subgraph.
  void enter(const Region& region);

  /// The old values of the changing sizes that went into a tensor, and of their products.
  using OldSizes = std::set<int64_t>;

 private:
  void add_sizes_of(const Value* value, OldSizes& found) const;

  const ChangedSizes& sizes_;
  std::unordered_map<const Value*, OldSizes> reached_;
  /// What an op has used where it looks like no size, as the 6 of an early ReLU6, is no size later either.
  std::set<std::pair<std::string, double>> plain_numbers_;
};

}  // namespace shapewright
