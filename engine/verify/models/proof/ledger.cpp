#include "engine/verify/models/proof/ledger.h"

#include <fmt/core.h>

namespace shapewright::proof {

Expr Ledger::simplify(Expr size) {
  const Expr plain = scope->simplify(size);
  if (plain != size) noted(true, eq(size, plain));
  return plain;
}

/// In units of one case search.
uint64_t Ledger::count_searches() const {
  constexpr uint64_t kCostOfZ3 = 20;
  const auto answers = [&](Rung rung) { return prover_.answers.at(static_cast<size_t>(rung)); };
  return answers(Rung::cases) + kCostOfZ3 * (answers(Rung::z3) + answers(Rung::none));
}

bool Ledger::noted(bool is_proved, Expr claim) {
  constexpr uint64_t kCostOfSearch = 10;
  const uint64_t searches = count_searches();
  effort_ -= static_cast<int64_t>((claim.size() + 1) *
                                  (1 + kCostOfSearch * (searches - std::exchange(searches_, searches))));
  if (effort_ < 0) throw Exhausted();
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
