// Proves a rule for all sizes, zero included, and for any rank.
#pragma once

#include "engine/rewrite/rule.h"
#include "solver/prover/scope.h"

namespace shapewright {

struct Obligation {
  std::string statement;  // "the replacement has the same shape"
  Verdict verdict;
  std::string counterexample;  // in the rule's own names, if refuted by one
};

/// The obligations in order, up to the first that is refuted.
std::vector<Obligation> prove_rule(const Rule& rule);

}  // namespace shapewright
