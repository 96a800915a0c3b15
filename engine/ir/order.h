// Order and reachability in the dataflow graph.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// Puts the nodes of `region`, and of the regions in it, in an order in which they can run. Nodes that
/// are in order already stay as they are. Throws Error, naming the nodes, if there is a cycle.
void sort_nodes(Region& region);

/// By node id: whether an output of `region` depends on the node. Covers the regions in it too.
std::vector<bool> live_nodes(const Model& model, const Region& region);

}  // namespace shapewright
