// Small sizes for a model's inputs.
#pragma once

#include "engine/ir/model.h"
#include "solver/prover/scope.h"

namespace shapewright {

/// Sizes up to `largest` that meet `facts` and `condition`, if any are found; the same on every call. They
/// are 2, or as the names of the axes say where they may be.
std::optional<Assignment> choose_sizes(const Model& model, Scope& facts, Expr condition = 1,
                                       int64_t largest = kInputSize.high);

}  // namespace shapewright
