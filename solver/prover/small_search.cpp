// Looks for a witness among the least sizes.

#include <algorithm>

#include "solver/prover/case_search.h"

namespace shapewright {

Outcome search_least_sizes(std::span<const Expr> conditions, const FactSet& facts) {
  constexpr size_t kMostSymbols = 5;
  constexpr int64_t kValues = 3;  // empty, broadcast, and any other
  Outcome found{Outcome::possible};
  for (const Expr condition : conditions) {
    for (const Atom* symbol : condition.symbols()) {
      const Interval range = facts.range(Expr(*symbol));
      found.witness.set(*symbol, range.low);
      if (!range.has_low() || found.witness.entries().size() > kMostSymbols) return {};
    }
  }
  const Assignment least = found.witness;
  const auto holds = [&](Expr condition) { return evaluate(condition, found.witness) == 1; };
  const auto moves_on = [&](const std::pair<const Atom*, int64_t>& entry) {
    const auto [symbol, low] = entry;
    const int64_t value = *found.witness.get(*symbol);
    const bool is_last = value - low == kValues - 1 || value >= symbol->range.high;
    found.witness.set(*symbol, is_last ? low : value + 1);
    return !is_last;
  };
  while (!std::ranges::all_of(conditions, holds)) {
    if (std::ranges::none_of(least.entries(), moves_on)) return {};
  }
  return found;
}

}  // namespace shapewright
