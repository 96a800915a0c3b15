// Inputs for trying a model out.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/ops/concrete/named_datum.h"

namespace shapewright {

/// Random floats are in [-1, 1). Random integers are 0 or 1, which suits an index as well as a mask.
/// `wide` floats are in [-8, 8), and `wide` integers from 0 to 7.
enum class Fill : uint8_t { random, wide, zeros, ones };

/// The same on every call with one `draw`. An integer that `sizes` names has that value, whatever the fill.
std::vector<NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill = Fill::random,
                                  uint64_t draw = 0);

/// At small sizes that meet the model's requirements.
std::vector<NamedDatum> random_inputs(const Analysis& analysis);

}  // namespace shapewright
