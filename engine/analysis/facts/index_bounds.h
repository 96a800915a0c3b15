// What a `Gather` of a `Range` demands: a table of 1024 positions, read at `past + arange(seq)`, needs
// `past + seq <= 1024`. The indices are too many to follow one by one, but the first and last are known.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// Requires the indices of the `Gather` that `op` has just defined to be in range, if their ends are known.
void require_indices_in_range(OpContext& op);

/// Whether that can be stated of these indices.
bool has_known_ends(const Value* indices);

}  // namespace shapewright
