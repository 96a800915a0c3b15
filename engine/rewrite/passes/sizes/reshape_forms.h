// How "the same elements in another shape" is written. A 0 or a -1 in a target is used only where it is
// proved to stand for the right size, for empty tensors too.
#pragma once

#include "engine/verify/terms/rule_ops.h"
#include "solver/prover/scope.h"

namespace shapewright {

struct ReshapeForm {
  Recipe recipe;
  /// What had to be proved for the recipe to give the shape.
  Expr condition = 1;
};

/// One node that makes of `tensor` what the node `last`, which has the same elements, makes. Its operands
/// are constant, or else it has the computed target of `last`. Nothing if there is no such node.
std::optional<ReshapeForm> reshape_form(Scope& scope, const Value& tensor, const Node& last, int64_t opset);

/// The same for a result of the shape `to`, and only with constant operands.
std::optional<ReshapeForm> reshape_form(Scope& scope, const Value& tensor, const Shape& to, int64_t opset);

/// A constant target for `to`, and the condition under which its -1 means what it should.
std::optional<std::pair<Shape, Expr>> constant_target(Scope& scope, const Shape& from, const Shape& to);

}  // namespace shapewright
