// NumPy's broadcasting, over sizes that may be symbolic.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The shape of `a` with `b`. Requires of each pair of dimensions that they are equal or that one is 1.
Shape broadcast(OpContext& op, const Shape& a, const Shape& b);
/// The shape of all of the node's inputs with one another.
Shape broadcast_inputs(OpContext& op);
/// Unidirectional broadcasting: requires that `from` with `to` is `to`.
void require_broadcasts_to(OpContext& op, const Shape& from, const Shape& to);

/// The index map that reads input `input`, of shape `from`, as if it had the shape `to`.
Movement broadcast_movement(size_t input, const Shape& from, const Shape& to);

}  // namespace shapewright
