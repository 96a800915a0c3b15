// Single ops with the recorded results of TensorFlow, ONNX Runtime and NumPy.
#pragma once

#include <functional>

#include "engine/ir/model.h"

namespace shapewright {

struct Call {
  std::string_view domain;
  std::string_view op;
  std::vector<std::optional<Tensor>> inputs;
  std::vector<Attribute> attributes = {};
  size_t outputs = 1;
};

/// Adds the call to the model's graph. Nothing defines its inputs yet.
Node& add_call(Model& model, const Call& call);

/// Gives the outputs, or throws CannotRun.
using Evaluate = std::function<std::vector<Tensor>(const Call&)>;

/// Holds `evaluate` to every vector: slices in four dialects, `UnravelIndex`, `GatherND` and `TopK`.
/// Without the vectors it ends the program as skipped, so tag its caller `[vectors]`, which CTest runs apart.
void check_vectors(const Evaluate& evaluate);

}  // namespace shapewright
