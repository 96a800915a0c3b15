// Recomputes the shape operands that must stay from their expressions, where that takes fewer nodes.
#pragma once

#include "engine/rewrite/passes/sizes/write_slices.h"

namespace shapewright {

/// Never adds to the number of nodes, except to write a static slice that came without operands.
/// Removes dead code.
void rebuild_shapes(Editor& editor, const ComputedSlices& computed);

}  // namespace shapewright
