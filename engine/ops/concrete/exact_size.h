// The value of a size at run time.
#pragma once

#include "solver/expr/evaluate.h"

namespace shapewright {

/// As `evaluate`, but only the result must fit int64. The normal form multiplies sums out, so its terms can
/// be far larger than any number that the graph computes.
std::optional<int64_t> exact_size(Expr e, const Assignment& sizes);

}  // namespace shapewright
