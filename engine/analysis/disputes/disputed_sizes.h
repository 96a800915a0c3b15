// Where a size follows ONNX Runtime against the spec, onnx's checker infers another number than we do, there
// and downstream. It refuses a file that has our number in an annotation, and ONNX Runtime, which infers as
// it loads, refuses one that has it in a constant.
#pragma once

#include <unordered_set>

#include "engine/ir/model.h"

namespace shapewright {

/// The outputs of the inferred pools and ConvTransposes with such a size, and all that is computed from them.
std::unordered_set<const Value*> find_disputed_sizes(const Model& model);

/// All that a `Slice` which the checker takes for empty leads to, and all that those are computed from. With
/// a new annotation on any of them, ONNX Runtime could carry its mistake further. `optimize` mends such a
/// node. Also all that comes of a node to which the checker gives another shape than the runtime does.
std::unordered_set<const Value*> around_disputed_shapes(const Model& model);
/// The nodes that make those values.
std::vector<Node*> nodes_with_disputed_sizes(const Model& model);

}  // namespace shapewright
