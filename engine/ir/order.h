// Order and reachability in the dataflow graph.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// Puts the nodes of `region`, and of the regions in it, in an order in which they can run. Nodes that
/// are in order already stay as they are. Throws Error, naming the nodes, if there is a cycle.
void sort_nodes(Region& region);

/// The nodes, in `region` and the regions in it, on which neither an output of `region` nor a node of
/// `kept` depends. They are in the order of `for_each_node`.
std::vector<Node*> dead_nodes(const Model& model, const Region& region,
                              std::span<const Node* const> kept = {});

}  // namespace shapewright
