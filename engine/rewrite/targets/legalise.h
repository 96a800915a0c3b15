// Rewriting toward a target: a node that it would refuse is written in a form that it takes, even with more
// nodes. This comes after all other rewrites, which would undo it.
#pragma once

#include "engine/rewrite/passes/folding/fold_constants.h"
#include "engine/rewrite/targets/target.h"

namespace shapewright {

/// With `may_touch_checks`, a node that is kept as a check may be given equal operands.
void legalise(Editor& editor, const Target& target, std::span<const Rule> rules, Folding& folding,
              bool may_touch_checks);

}  // namespace shapewright
