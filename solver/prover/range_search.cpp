// Decides a question about one symbol by halving its range.

#include <algorithm>

#include "solver/expr/atom_range.h"
#include "solver/prover/case_search.h"

namespace shapewright {
namespace {

/// The range of `e` while its one symbol lies in `part`.
Interval range_within(Expr e, Interval part) {
  Interval total = Interval::point(e.offset());
  for (const auto [coefficient, atom] : e.terms()) {
    const auto inner = [&](Expr operand) { return range_within(operand, part); };
    total =
        total +
        Interval::point(coefficient) *
            (atom->kind == AtomKind::symbol ? part : range_from_operands(atom->kind, atom->operands, inner));
  }
  return total;
}

}  // namespace

Outcome search_range(Expr goal, const FactSet& facts, const Assignment& base, int most_steps) {
  if (goal.symbols().size() != 1) return {};
  const Atom& symbol = *goal.symbols()[0];
  const Interval whole = facts.range(Expr(symbol));
  if (!whole.has_low() || !whole.has_high() || whole.empty()) return {};
  std::vector<Expr> conditions{goal};
  for (const uint32_t index : facts.about(symbol)) conditions.push_back(facts.all()[index].condition);

  Outcome found{Outcome::possible};
  for (const Expr condition : conditions) fill_in(found.witness, condition, base);
  std::vector<Interval> pending{whole};
  for (int parts = 0; !pending.empty(); ++parts) {
    if (parts == most_steps) return {};
    const Interval part = pending.back();
    pending.pop_back();
    const auto fails_throughout = [&](Expr condition) {
      return condition.symbols().size() == 1 && range_within(condition, part).high == 0;
    };
    if (std::ranges::any_of(conditions, fails_throughout)) continue;
    found.witness.set(symbol, part.low);
    if (std::ranges::all_of(conditions,
                            [&](Expr condition) { return evaluate(condition, found.witness) == 1; }))
      return found;
    if (part.is_point()) return {};  // it may hold at other values of the symbols that the facts tie to it
    const auto middle = static_cast<int64_t>(floor_quotient<Wide>(Wide{part.low} + part.high, 2));
    pending.insert(pending.end(), {{middle + 1, part.high}, {part.low, middle}});
  }
  return {Outcome::impossible};
}

}  // namespace shapewright
