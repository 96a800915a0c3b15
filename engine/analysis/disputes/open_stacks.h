// After a Loop with no trips, ONNX Runtime takes the shape of each stacked result from the annotation of the
// per-trip output, and fills what that leaves open from its own inference. A better graph or a better
// annotation would change that shape, so all that this inference reads has to stay as the file has it.
#pragma once

#include <unordered_set>

#include "engine/analysis/analysis.h"

namespace shapewright {

struct OpenStacks {
  /// The per-trip outputs whose stacks may get their shapes in this way.
  std::vector<const Value*> outputs;
  /// Those, and all from which they are computed.
  std::unordered_set<const Value*> sources;
  /// The nodes that make `sources`, and those around them.
  std::vector<Node*> nodes;
};

OpenStacks find_open_stacks(const Analysis& analysis);

}  // namespace shapewright
