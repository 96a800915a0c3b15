// Inputs for trying a model out.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/ops/concrete/named_datum.h"

namespace shapewright {

/// Random floats are in [-1, 1). Random integers are 0 or 1, which suits an index as well as a mask.
enum class Fill : uint8_t { random, zeros, ones };

/// The same on every call. An integer that `sizes` names has that value, whatever the fill.
std::vector<NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill = Fill::random);

/// At small sizes that meet the model's requirements.
std::vector<NamedDatum> random_inputs(const Analysis& analysis);

}  // namespace shapewright
