// Cutting a graph at tensors, or dropping outputs.
#pragma once

#include "shapewright/graph.h"

namespace sw {

struct ExtractOptions {
  /// The tensors that become inputs. An input of the graph stays if the outputs still need it.
  std::vector<std::string> inputs = {};
  /// The tensors that become the outputs. If there are none, the outputs stay.
  std::vector<std::string> outputs = {};
  std::filesystem::path output = {};
};

/// A new graph, whose inputs have the types of their tensors, and the facts that held of their sizes.
SW_API Graph extract(const Graph& graph, const ExtractOptions& options);

}  // namespace sw
