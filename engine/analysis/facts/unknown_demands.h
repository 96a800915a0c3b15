// A node may refuse sizes for reasons that its definition does not state, and must then stay. And a
// Concat refuses fewer than its definition states.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// For an inferred node of a known op. False where all sizes are fixed, since it then fails always or never.
bool may_demand_more(const Node& node);

/// What ONNX Runtime checks of a `condition` that the node's definition requires. A Concat lets an empty
/// operand through, whatever its other sizes.
Expr enforced_part(const Node& node, Expr condition);

}  // namespace shapewright
