// A graph as a function of MLIR 19's TOSA dialect. docs/convert.md lists the ops.
#pragma once

#include "shapewright/graph.h"

namespace shapewright::convert {

struct Tosa {
  std::string text;
  /// What the function relies on and its types do not show, each with its origin.
  std::vector<std::string> requirements;
};

/// Optimizes a copy of `graph`, and lowers that. Throws sw::Error, which names every node that TOSA cannot
/// express.
Tosa lower_to_tosa(const sw::Graph& graph);

}  // namespace shapewright::convert
