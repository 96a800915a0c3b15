// What ONNX Runtime refuses is not always what a definition states. A node may refuse more, and must then
// stay. It may refuse less where a tensor is empty, and then cannot stand in for another check.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Whether its list of axes changes from run to run. No definition states when those are in range.
bool has_computed_axes(const Node& node);

/// For an inferred node of a known op. Otherwise false where all sizes are fixed, since it then fails always
/// or never.
bool may_demand_more(const Node& node);

/// Whether it is one of the two nodes that the contract takes on trust where an operand is empty: a Concat,
/// or a Reshape in whose target a computed 0 would copy a size.
bool is_lax_when_empty(const Node& node);

/// What ONNX Runtime checks of a `condition` that the node's definition requires.
Expr enforced_part(const Node& node, Expr condition);

}  // namespace shapewright
