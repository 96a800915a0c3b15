// The results that folding must leave to the runtime: those that the spec does not give, and those on which
// ONNX Runtime differs from it by more than a rounding error. docs/onnx-runtime.md lists them.
#pragma once

#include "engine/rewrite/passes/rounding.h"

namespace shapewright {

/// `outputs` are what our kernel made of `inputs`. It errs toward yes.
bool has_disputed_values(const Node& node, int64_t opset, std::span<const Estimate* const> inputs,
                         std::span<const Estimate> outputs);

}  // namespace shapewright
