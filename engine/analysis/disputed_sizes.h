// Where a size follows ONNX Runtime against the spec, onnx's checker infers another number than we do, there
// and downstream. It refuses a file that has our number in an annotation, and ONNX Runtime, which infers as
// it loads, refuses one that has it in a constant.
#pragma once

#include <unordered_set>

#include "engine/ir/model.h"

namespace shapewright {

/// The outputs of the inferred pools and ConvTransposes with such a size, and all that is computed from them.
/// A disputed `Slice` counts only `with_slices`, since `optimize` mends it.
std::unordered_set<const Value*> find_disputed_sizes(const Model& model, bool with_slices = true);
/// The nodes that make those values.
std::vector<Node*> nodes_with_disputed_sizes(const Model& model);

}  // namespace shapewright
