// The input sizes at which a rewrite is likeliest to be wrong.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Conditions on the inputs' sizes: each size at 0, at 1 and at its bounds, then either side of each clamp,
/// comparison and rounding in the model's shapes. Some may contradict the facts.
std::vector<Expr> edge_cases(const Analysis& analysis);

/// Conditions under which `fact` is false, first those where one of its comparisons misses by the least.
std::vector<Expr> near_misses(Expr fact);

}  // namespace shapewright
