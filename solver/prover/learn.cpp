// Turning what an op demands into plain facts: `min(seq, 512) == seq or seq == 1` is `seq <= 512`.
// Plain forms are guessed by evaluation and kept only if proved.
#include <algorithm>

#include "solver/expr/linear.h"
#include "solver/expr/periodic.h"
#include "solver/prover/scope.h"

namespace shapewright {
namespace {

constexpr int kMostBoundGuesses = 6;

/// The last point on the way from `inside` to `outside` at which `condition` holds, if it changes just once.
int64_t bisect(Expr condition, const Atom& symbol, int64_t inside, int64_t outside) {
  Assignment sizes;
  while (Wide{inside} - outside > 1 || Wide{outside} - inside > 1) {
    const auto middle = static_cast<int64_t>((Wide{inside} + outside) / 2);
    sizes.set(symbol, middle);
    (evaluate(condition, sizes) == 1 ? inside : outside) = middle;
  }
  return inside;
}

/// `(0 if c else q) == 2` is `not c`, and then `q == 2`.
std::optional<std::pair<Expr, Expr>> split_at_false_case(Expr condition) {
  const auto bound = membership(condition);
  const Atom* choice = bound ? bound->unit.atom() : nullptr;
  if (!choice || choice->kind != AtomKind::select) return std::nullopt;
  const Expr test = choice->operands[0];
  const Expr if_true = substitute(condition, *choice, choice->operands[1]);
  const Expr if_false = substitute(condition, *choice, choice->operands[2]);
  if (if_true == 0) return std::pair(!test, if_false);
  return if_false == 0 ? std::optional(std::pair(test, if_true)) : std::nullopt;
}

}  // namespace

bool Scope::assume(Expr condition, uint32_t owner) {
  if (!condition.is_condition()) condition = ne(condition, 0);
  if (proves_quickly(condition)) return true;
  if (proves(!condition)) return false;
  const Expr given = condition;
  condition = simplify(condition);
  if (condition.is_constant()) return condition == 1;
  if (condition.atom()->kind == AtomKind::all) {
    return std::ranges::all_of(condition.atom()->operands, [&](Expr part) { return assume(part, owner); });
  }
  if (const auto parts = split_at_false_case(condition))
    return assume(parts->first, owner) && assume(parts->second, owner);
  const auto bound = membership(condition);
  if (!bound || !bound->unit.is_symbol() || !bound->inside) {
    const size_t before = facts().size();
    if (condition.symbols().size() == 1 && !as_congruence(condition) && !assume_bounds(condition, owner))
      return false;
    if (facts().size() > before) condition = simplify(condition);
    condition = as_congruence(condition).value_or(as_comparison(condition));
    if (condition.is_constant()) return condition == 1;
  }
  if (!record({condition, owner})) return false;
  answers_.insert_or_assign(given, Answer{{Verdict::proved, Rung::cache}, 0, Effort::quick});
  return true;
}

/// Records the least and the greatest value that `condition` allows its one symbol.
bool Scope::assume_bounds(Expr condition, uint32_t owner) {
  const Atom& symbol = *condition.symbols()[0];
  const Expr value(symbol);
  for (const bool upper : {false, true}) {
    const Interval known = range(value);
    if (!known.has_low()) break;
    const int64_t edge = upper ? std::min(known.high, int64_t{1} << 40) : known.low;
    Assignment sizes;
    sizes.set(symbol, edge);
    if (evaluate(condition, sizes) == 1) continue;
    if (upper) {  // a condition on a remainder fails at the edge by chance, and holds nearby
      const auto nearby =
          example(condition && ge(value, std::max(edge / 2, known.low + 1024)), Effort::quick);
      if (nearby && edge >= (1 << 24) - 1) continue;
    }
    Expr beyond = 1;
    for (int guess = 0; guess < kMostBoundGuesses; ++guess) {
      const auto inside = example(condition && beyond, Effort::quick);
      if (!inside) break;
      const int64_t limit = bisect(condition, symbol, inside->get(symbol).value_or(edge), edge);
      beyond = upper ? gt(value, limit) : lt(value, limit);
      if (!proves(implies(condition, !beyond))) continue;
      if (!proves_quickly(!beyond) && !record({!beyond, owner})) return false;
      break;
    }
  }
  return true;
}

/// The comparison that decides one of the cases in `condition`, if that is all that it says.
Expr Scope::as_comparison(Expr condition) {
  std::vector<Expr> candidates;
  for_each_atom(condition, [&](const Atom& atom) {
    if (atom.kind == AtomKind::select)
      candidates.insert(candidates.end(), {atom.operands[0], !atom.operands[0]});
    if (atom.kind != AtomKind::min && atom.kind != AtomKind::max) return;
    const Expr a = atom.operands[0];
    const Expr b = atom.operands[1];
    candidates.insert(candidates.end(), {le(a, b), ge(a, b), eq(a, b)});
  });
  const auto found = std::ranges::find_if(candidates, [&](Expr candidate) {
    return !candidate.is_constant() && candidate.size() < condition.size() && equal(condition, candidate);
  });
  return found == candidates.end() ? condition : *found;
}

bool Scope::record(const Fact& fact) {
  facts_.add(fact);
  inherited_.push_back(false);
  samples_.restrict(fact.condition, facts_);
  if (samples_.all().empty()) {
    Rung rung = Rung::none;
    if (solve(fact.condition, Effort::quick, rung).kind == Outcome::impossible) return false;
  }
  if (const Atom& atom = *fact.condition.atom(); atom.kind == AtomKind::zero) define_symbol(atom.operands[0]);
  return true;
}

void Scope::define_symbol(Expr difference) {
  const Atom& newest = *difference.symbols().back();
  const int64_t coefficient = coefficient_of(difference, newest);
  const Expr rest = difference - coefficient * Expr(newest);
  const bool isolated = std::abs(coefficient) == 1 && std::ranges::count(rest.symbols(), &newest) == 0;
  if (isolated && !rest.has_cases()) {
    definitions_.emplace(&newest, -coefficient * rest);
  } else {
    equations_[Expr(*largest_term(difference).atom).symbols()[0]].push_back(difference);
  }
}

}  // namespace shapewright
