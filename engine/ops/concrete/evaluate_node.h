// One node from inputs to outputs in one call: for folding, for replay, and for sequences and optionals.
#pragma once

#include "engine/ops/concrete/datum.h"
#include "engine/ops/context.h"
#include "solver/expr/evaluate.h"

namespace shapewright {

/// `inputs` and the result have one entry for each input and output of the node; null stands for an input
/// that is left out. The inputs need not be aligned. An output owns its bytes or shares them with an input
/// that has an `owner`. `sizes` binds the symbols of a StaticSlice. Throws CannotRun.
std::vector<Tensor> evaluate_node(const Node& node, int64_t opset, std::span<const Tensor* const> inputs,
                                  const Assignment* sizes = nullptr);

/// The same for a node that may take or make sequences and optionals.
std::vector<Datum> evaluate_node(const Node& node, int64_t opset, std::span<const Datum* const> inputs,
                                 const Assignment* sizes = nullptr);

}  // namespace shapewright
