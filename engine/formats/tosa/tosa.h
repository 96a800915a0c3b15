// A graph as a function of TOSA 1.0, in MLIR. docs/tosa.md lists the ops.
#pragma once

#include "shapewright/lower.h"

namespace shapewright::convert {

/// `optimized` has static slices, and gains facts. Throws sw::Error, which names every node that TOSA cannot
/// express. Quantised layers round once, as ONNX defines them, unless they are to round as LiteRT's do.
sw::Lowered lower_to_tosa(sw::Graph optimized, bool rounds_as_litert);

}  // namespace shapewright::convert
