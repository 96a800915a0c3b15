// Lays the pattern of a rule over tensors on a graph. It compares only ops, edges and numbers.
#pragma once

#include "engine/verify/tensor_rules/instance.h"

namespace shapewright::terms {

struct Overlay {
  std::vector<Node*> nodes;  // each after those that it reads, and so the root last
  std::vector<Pick> picks;
};

/// Calls `accept` on each way in which the pattern fits with `root` as its last node, until it returns true.
bool find_overlay(const TensorRule& rule, Node& root, int64_t opset,
                  const std::function<bool(const Overlay&)>& accept);

/// A set of ops, in which several share a bit. A rule can match only at a node whose operands have a maker in
/// each of the sets that the rule needs, and that spares most nodes the search.
using Makers = uint64_t;
Makers makers_of_operands(const Node& node);
std::vector<Makers> needed_makers(const TensorRule& rule);

/// False for a `Gather` by a vector or a scalar. That is for the rules of version 1, and most pick from a
/// shape.
bool has_grid(const Node& node);

}  // namespace shapewright::terms
