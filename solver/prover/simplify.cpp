// Simplification under facts. Each step proposes a smaller expression and keeps it only if it is proved
// equal, so a wrong proposal costs time and nothing else.
#include <algorithm>

#include "solver/expr/linear.h"
#include "solver/expr/periodic.h"
#include "solver/expr/quotient.h"
#include "solver/prover/scope.h"

namespace shapewright {
namespace {

/// The parts of a larger expression are still simplified, each by itself.
constexpr uint32_t kLargestTidied = 150;
constexpr uint32_t kLargestFolded = 24;
constexpr int64_t kAlwaysTidied = 20;

/// Simpler things that `atom` may turn out to be.
std::vector<Expr> proposals(const Atom& atom) {
  const auto& operands = atom.operands;
  std::vector<Expr> found;
  switch (atom.kind) {
    case AtomKind::select: found = {operands[1], operands[2]}; break;
    case AtomKind::min:
    case AtomKind::max:
    case AtomKind::all:
    case AtomKind::any:
      for (size_t dropped = 0; dropped < operands.size(); ++dropped) {
        std::vector<Expr> rest = operands;
        rest.erase(rest.begin() + static_cast<ptrdiff_t>(dropped));
        found.push_back(rebuild(atom.kind, rest));
      }
      break;
    case AtomKind::floor_div:
      if (operands[1].is_constant() && operands[0].offset() != 0) {
        found = {floor_div(operands[0] - operands[0].offset(), operands[1])};
      }
      break;
    default: break;
  }
  if (found.size() == 2 && found[1].size() < found[0].size()) std::swap(found[0], found[1]);
  if (found.size() > 2) std::ranges::stable_sort(found, {}, &Expr::size);  // which allocates
  return found;
}

/// Moves the rest of a sum into one of its cases where that cancels: `n - max(n - 7, 0)` is `min(n, 7)`.
Expr fold_into_cases(Expr e) {
  constexpr size_t kMostTerms = 3;  // each level of cases tries them all again
  if (e.terms().size() < 2 || e.terms().size() > kMostTerms || e.size() > kLargestFolded) return e;
  Expr best = e;
  for (const auto [coefficient, atom] : e.terms()) {
    if (atom->kind < AtomKind::min || atom->kind > AtomKind::select) continue;
    const Expr rest = e - coefficient * Expr(*atom);
    std::vector<Expr> operands = atom->operands;
    for (Expr& operand : std::span(operands).subspan(atom->kind == AtomKind::select ? 1 : 0))
      operand = fold_into_cases(rest + coefficient * operand);
    const bool flips = coefficient < 0 && atom->kind != AtomKind::select;
    const Expr folded = rebuild(!flips                        ? atom->kind
                                : atom->kind == AtomKind::min ? AtomKind::max
                                                              : AtomKind::min,
                                operands);
    if (folded.size() <= best.size()) best = folded;
  }
  return best;
}

/// What a sum of several cases is at large sizes. The parts of an axis that was cut in two add up to that at
/// every size: `min(n, 2) + max(n - 2, 0)` is `n`.
std::optional<Expr> at_large_sizes(Expr e) {
  constexpr int64_t kLarge = 1 << 20;
  const auto is_extreme = [](const Atom& atom) {
    return atom.kind == AtomKind::min || atom.kind == AtomKind::max;
  };
  if (std::ranges::count_if(e.terms(), [&](Term term) { return is_extreme(*term.atom); }) < 2)
    return std::nullopt;
  Assignment sizes;
  for (const Atom* symbol : e.symbols()) sizes.set(*symbol, kLarge);
  return substitute(e, [&](const Atom& atom) -> std::optional<Expr> {
    if (!is_extreme(atom)) return Expr(atom);
    const auto value = evaluate(Expr(atom), sizes);
    const auto winner =
        std::ranges::find(atom.operands, value, [&](Expr operand) { return evaluate(operand, sizes); });
    return winner == atom.operands.end() ? Expr(atom) : *winner;
  });
}

}  // namespace

bool Scope::equal(Expr a, Expr b) {
  samples_.cover(a);
  samples_.cover(b);
  for (const Assignment& sample : samples_.all()) {
    if (evaluate(a, sample) != evaluate(b, sample)) return false;
  }
  const int64_t cost = a.size() + b.size();
  if (cost > kAlwaysTidied && prover_->tidying_credit < 0) return false;
  const auto shows = [&](Expr claim) {
    const Verdict verdict = decide(claim, Effort::quick);
    const bool proved = verdict.kind == Verdict::proved;
    if (verdict.rung >= Rung::cases && cost > kAlwaysTidied) prover_->tidying_credit += proved ? cost : -cost;
    return proved;
  };
  return a.is_condition() && b.is_condition() ? shows(implies(a, b)) && shows(implies(b, a))
                                              : shows(eq(a, b));
}

Expr Scope::simplify_parts(Expr e) {
  const Atom* atom = e.atom();
  if (!atom) return substitute(e, [&](const Atom& part) { return std::optional(simplify(Expr(part))); });
  if (atom->kind == AtomKind::symbol) return simplify(definitions_.at(atom));
  if (const auto cleared = clear_divisor(e); cleared && proves_quickly(gt(cleared->divisor, 0))) {
    // A quotient that leaves no remainder has one value just where its dividend has one.
    const auto bound = membership(e).value();
    const Expr dividend = bound.unit.atom()->operands[0];
    if (!bound.range.is_point() || !proves_quickly(eq(floor_mod(dividend, cleared->divisor), 0)))
      return simplify(cleared->condition);
    const Expr is_that = eq(dividend, bound.range.low * cleared->divisor);
    return simplify(bound.inside ? is_that : !is_that);
  }
  std::vector<Expr> operands = atom->operands;
  for (Expr& operand : operands) operand = simplify(operand);
  return operands == atom->operands ? e : rebuild(atom->kind, operands);
}

Term Scope::largest_term(Expr equation) {
  return *std::ranges::max_element(equation.terms(), {}, [](Term term) { return Expr(*term.atom).size(); });
}

bool Scope::has_equations(Expr e) const {
  return !equations_.empty() &&
         std::ranges::any_of(e.symbols(), [&](const Atom* symbol) { return equations_.contains(symbol); });
}

/// Uses `h == 4 * (h // 4)` and the like wherever that makes `e` smaller.
Expr Scope::apply_equations(Expr e) const {
  if (e.is_condition() || !has_equations(e)) return e;  // a condition must stay one
  std::vector<Expr> relevant;
  for (const Atom* symbol : e.symbols()) {
    if (const auto found = equations_.find(symbol); found != equations_.end())
      relevant.insert(relevant.end(), found->second.begin(), found->second.end());
  }
  for (const Expr equation : relevant) {
    const Term largest = largest_term(equation);
    const Expr pattern = largest.coefficient * Expr(*largest.atom);
    for (const Term& term : e.terms()) {
      if (term.atom != largest.atom && term.atom->kind != AtomKind::product) continue;
      const auto multiple = exact_div(term.coefficient * Expr(*term.atom), pattern);
      if (!multiple) continue;
      if (const Expr smaller = e - *multiple * equation; smaller.size() < e.size()) e = smaller;
    }
  }
  return e;
}

/// A case may be needed by the atom that has it and yet make no difference to the whole.
std::optional<Expr> Scope::drop_one_case(Expr e) {
  if (const auto plain = at_large_sizes(e); plain && plain->size() < e.size() && equal(e, *plain))
    return plain;
  std::vector<const Atom*> atoms;
  for_each_atom(e, [&](const Atom& atom) { atoms.push_back(&atom); });
  // Around such a division proofs are nonlinear and seldom found, so only the outermost case is tried.
  if (std::ranges::any_of(atoms, [](const Atom* atom) { return has_computed_divisor(*atom); })) {
    std::erase_if(atoms, [&](const Atom* atom) { return atom != e.atom(); });
  }
  samples_.cover(e);
  std::ranges::reverse(atoms);
  for (const Atom* atom : atoms) {
    if (atom->kind == AtomKind::floor_div && (atom != e.atom() || !has_equations(e))) continue;
    for (const Expr proposal : proposals(*atom)) {
      const auto differs = [&](const Assignment& sample) {
        return evaluate(e, sample) != evaluate(e, sample, *atom, proposal);
      };
      if (std::ranges::any_of(samples_.all(), differs)) continue;
      // The case may be there to guard a division, and the result must stay valid Python.
      const auto may_be_zero = [&](Expr divisor) { return !proves_quickly(ne(divisor, 0)); };
      if (std::ranges::any_of(computed_divisors(proposal), may_be_zero)) continue;
      const Expr candidate = substitute(e, *atom, proposal);
      if (candidate.size() < e.size() && equal(e, candidate)) return candidate;
    }
  }
  return std::nullopt;
}

Expr Scope::simplify(Expr e) {
  if (e.is_constant()) return e;
  if (e.is_symbol() && !definitions_.contains(e.atom())) {
    const Interval known = range(e);
    return known.is_point() ? known.low : e;
  }
  if (const auto found = simplified_.find(e); found != simplified_.end()) {
    const Simplified known = found->second;
    if (known.facts == facts().size()) return known.result;
    if (known.result != e) return simplify(known.result);
  }
  Expr result = e;
  try {
    result = apply_equations(shorten_periodic_sums(simplify_parts(e)));
    if (const auto value = samples_.common_value(result); value && proves_quickly(eq(result, *value)))
      result = *value;
    result = fold_into_cases(result);
    // Entered before the recursion below, which may come back to `e`.
    simplified_.insert_or_assign(e, Simplified{result, facts().size()});
    if ((result.has_cases() || has_equations(result)) &&
        result.size() <= (prover_->tidying_credit < 0 ? kAlwaysTidied : kLargestTidied)) {
      if (const auto smaller = drop_one_case(result)) result = simplify(*smaller);
    }
  } catch (const ExprOverflow&) {  // what has been reached so far is as right as any other form
  }
  simplified_.insert_or_assign(e, Simplified{result, facts().size()});
  simplified_.insert_or_assign(result, Simplified{result, facts().size()});
  return result;
}

}  // namespace shapewright
