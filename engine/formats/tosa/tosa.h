// A graph as a function of MLIR 19's TOSA dialect. docs/convert.md lists the ops.
#pragma once

#include "shapewright/lower.h"

namespace shapewright::convert {

/// `optimized` has static slices, and gains facts. Throws sw::Error, which names every node that TOSA cannot
/// express.
sw::Lowered lower_to_tosa(sw::Graph optimized);

}  // namespace shapewright::convert
