// Finding a place in a graph by its name, and cutting out what lies around it.
#pragma once

#include "engine/report/graph/catalog.h"

namespace shapewright::dump {

using TensorIds = std::unordered_set<uint32_t>;

/// The tensors of that name in any of `graphs`; failing that, the outputs of the nodes of that name. A name
/// may also be given as the messages print it. Throws Error, with names that are like it, if there is none.
TensorIds find_tensors(std::span<const RegionView* const> graphs, const std::string& name);

/// The nodes that lie up to `depth` nodes before or after `centre`, inside the nodes that hold them.
RegionView cut_around(Catalog& catalog, const RegionView& graph, const TensorIds& centre, size_t depth);

bool makes_any(const NodeView& node, const TensorIds& tensors);

}  // namespace shapewright::dump
