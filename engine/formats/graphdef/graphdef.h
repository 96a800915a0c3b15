// The parts of a GraphDef below its nodes: its tensors, and what its control edges mean for us.
#pragma once

#include "engine/formats/tensorflow/source_graph.h"

namespace shapewright::convert {

// TensorFlow's `DataType`, `TensorShapeProto` and `TensorProto`.
/// `unknown` for one that we have no use for, such as a string or a resource.
sw::ElementType graphdef_element(int64_t type);
/// Nothing if the rank is not known.
std::optional<std::vector<int64_t>> read_shape_proto(std::string_view message);
/// Nothing for a type that we have no use for. `message` lies in `file`.
std::optional<sw::Tensor> read_tensor_proto(std::string_view message, const SourceFile& file);

struct Edge {
  size_t node;
  /// `kNoTensor` on a control edge.
  int tensor;
};

/// Finds the nodes that run although no output reads them.
/// Sets `is_awaited`, and leaves each `Assert` that runs with its condition as its one input. `edges` has the
/// inputs of each node, and `results` the nodes that give the outputs.
void find_awaited_nodes(SourceGraph& graph, const std::vector<std::vector<Edge>>& edges,
                        const std::vector<size_t>& results);

/// Makes an `Assert` of each `If` that does nothing but assert its own condition. `library` is the GraphDef's
/// field of that name. Throws WireError.
void unwrap_guarded_asserts(SourceGraph& graph, std::string_view library);

}  // namespace shapewright::convert
