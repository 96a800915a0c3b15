// Exporters write the scales of a Resize as new sizes over old ones. Where the two are in a fixed ratio, only
// a size of 0 keeps the scale from being a constant, and both the spec and the runtime refuse 0 / 0 as a
// scale.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// That no such quotient among the scales of `node` is 0 / 0. It is 1 for any other node.
Expr scales_are_numbers(const Node& node, int64_t opset);

}  // namespace shapewright
