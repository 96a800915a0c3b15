// The parts of an ONNX file that name tensors without being edges of its graph: `training_info`, quantization
// annotations, the sharding of a node, and the attributes of `Gradient`. They pass through unchanged, so what
// they name must stay.
#pragma once

#include <unordered_set>

#include "engine/ir/model.h"

namespace shapewright {

/// Sets `Value::is_pinned` and `Value::is_trained`. Throws Error.
void pin_named_values(const Model& model);

/// All names that the training graphs use or define. They share one namespace with the main graph.
std::unordered_set<std::string_view> training_names(const Model& model);

}  // namespace shapewright
