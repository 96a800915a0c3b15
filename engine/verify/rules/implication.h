// Deciding one claim of a rule's proof. Its products of symbols are beyond a solver until it is split into
// cases: by the sign of each step, and in a rule with a Reshape by which axes have length 1.
#pragma once

#include "engine/verify/rules/rule_instance.h"
#include "solver/prover/scope.h"

namespace shapewright {

/// Whether `claim` follows from those of `premises` that bear on it. `sink` sees each case that is not
/// trivial.
Verdict decide_implication(Prover& prover, const RuleInstance& instance, std::span<const Expr> premises,
                           Expr claim, const std::function<void(std::span<const Expr>, Expr)>& sink);

}  // namespace shapewright
