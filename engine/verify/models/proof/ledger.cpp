#include "engine/verify/models/proof/ledger.h"

#include <fmt/core.h>

namespace shapewright::proof {

Expr Ledger::simplify(Expr size) {
  const Expr plain = scope->simplify(size);
  if (records_ && plain != size) noted(true, eq(size, plain));
  return plain;
}

bool Ledger::noted(bool is_proved, Expr claim) {
  if (!records_ || !is_proved || claim.is_constant() || std::exchange(seen_[claim], scope) == scope)
    return is_proved;
  Obligation& entry = obligations.emplace_back();
  entry.about = node ? fmt::format("{} of the {} model", describe(*node), is_of_second ? "second" : "first")
                     : "the outputs, and what the second model demands";
  for (const Fact& fact : scope->facts()) entry.given.push_back(fact.condition);
  entry.claim = claim;
  return true;
}

}  // namespace shapewright::proof
