// Makes one graph of a TFLite subgraph and those that it calls. Composites are put in line, loops and
// branches get their bodies, a variable becomes a chain of tensors, and a complex tensor two real ones.
#pragma once

#include <functional>

#include "engine/formats/tflite/tensors.h"

namespace shapewright::convert {

/// As the file has it. Its nodes are in the order in which they run.
struct Subgraph {
  std::vector<TfliteTensor> tensors;
  std::vector<SourceNode> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

/// The tensors of subgraph `main` keep their numbers.
SourceGraph link_subgraphs(const std::function<const Subgraph&(int64_t index)>& subgraph, int64_t main);

}  // namespace shapewright::convert
