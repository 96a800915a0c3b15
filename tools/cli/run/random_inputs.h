// Inputs for trying a model out.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/exec/inputs.h"

namespace shapewright {

/// At small sizes that meet the model's requirements and `condition`, and the same on every call. Floats are
/// in [-1, 1). Integers are 0 or 1, which suits an index as well as a mask, unless a requirement names them.
std::vector<exec::NamedDatum> random_inputs(const Analysis& analysis, Expr condition = 1);

}  // namespace shapewright
