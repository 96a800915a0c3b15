// What the control edges of a GraphDef mean for us: which nodes run although no output reads them.
#pragma once

#include "engine/formats/tensorflow/source_graph.h"

namespace shapewright::convert {

struct Edge {
  size_t node;
  /// `kNoTensor` on a control edge.
  int tensor;
};

/// Sets `is_awaited`, and leaves each `Assert` that runs with its condition as its one input. `edges` has the
/// inputs of each node, and `results` the nodes that give the outputs.
void find_awaited_nodes(SourceGraph& graph, const std::vector<std::vector<Edge>>& edges,
                        const std::vector<size_t>& results);

/// Makes an `Assert` of each `If` that does nothing but assert its own condition. `library` is the GraphDef's
/// field of that name. Throws WireError.
void unwrap_guarded_asserts(SourceGraph& graph, std::string_view library);

}  // namespace shapewright::convert
