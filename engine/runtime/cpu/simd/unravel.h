// Flat indices to coordinates, in an array of fewer than 2^31 elements.
#pragma once

#include <span>

#include "engine/runtime/plan/divisor.h"

namespace shapewright::exec {

/// The coordinates on axis `a` start at `result + a * stride`. False if an index is outside the array.
bool unravel(int64_t* result, int64_t stride, std::span<const int64_t> indices,
             std::span<const Divisor> dims);

}  // namespace shapewright::exec
