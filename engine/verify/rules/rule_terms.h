// Reading the `match` and `replace` clauses, and refusing what the prover could not vouch for.
#pragma once

#include "engine/verify/rules/rule.h"

namespace shapewright {

/// Sets the rule's pattern, tensors and parameters. Throws SyntaxError, as do the others.
void read_pattern(Rule& rule, const Syntax& syntax, bool checks);
/// Sets the rule's replacement and its bound on the rank.
void read_replacement(Rule& rule, const Syntax& syntax, bool checks);
/// Evaluates a formula once, so that an unknown name is reported here and not at the first match.
void check_formula(const Rule& rule, const Syntax& formula, bool may_pair = false);
/// Refuses a name that is taken, or that a formula could not use.
void check_new_name(const Rule& rule, const Syntax& name);

}  // namespace shapewright
