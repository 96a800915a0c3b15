// Inputs for trying a model out.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/ops/concrete/named_datum.h"

namespace shapewright {

enum class Fill : uint8_t {
  random,  // floats in [-1, 1), and integers 0 or 1, which suits an index as well as a mask
  wide,    // floats in [-8, 8), and integers from 0 to 7
  halves,  // from -4 to 4, floats in steps of a half, so that there are ties
  large,   // of either sign, floats up to 2^10 and integers up to 2^30
  binary,  // 0 or 1
  stated,  // numbers that the caller gives
  zeros,
  ones,
};

/// The single numbers that the models state, and those around them.
std::vector<double> telling_numbers(const Model& first, const Model& second);

/// The same on every call with one `draw`. An integer that `sizes` names has that value, whatever the fill.
std::vector<NamedDatum> inputs_at(const Model& model, const Assignment& sizes, Fill fill = Fill::random,
                                  uint64_t draw = 0, std::span<const double> stated = {});

/// At small sizes that meet the model's requirements.
std::vector<NamedDatum> random_inputs(const Analysis& analysis);

}  // namespace shapewright
