// Integer division. Only `//` is an atom: `a % b` is `a - b * (a // b)`, so that padding to a multiple,
// however it is spelled, has one normal form.
#include <array>
#include <numeric>

#include "solver/expr/evaluate.h"
#include "solver/expr/linear.h"
#include "solver/expr/pool.h"
#include "solver/expr/quotient.h"

namespace shapewright {
namespace {

Expr quotient_atom(Expr a, Expr b) {
  return (a.sum() ? a.sum() : b.sum())->pool->intern(AtomKind::floor_div, std::array{a, b});
}

/// `(x // m + rest) // k` as `(x + m * rest) // (m * k)`.
std::optional<Expr> merge_nested(Expr a, int64_t divisor) {
  for (const Term& term : a.terms()) {
    if (term.atom->kind != AtomKind::floor_div || std::abs(term.coefficient) != 1) continue;
    const auto inner = term.atom->operands[1].constant();
    if (!inner || Wide{*inner} * divisor > (Wide{1} << 40)) continue;
    const Expr x = term.coefficient == 1 ? term.atom->operands[0] : *inner - 1 - term.atom->operands[0];
    return floor_div(x + *inner * (a - term.coefficient * Expr(*term.atom)), *inner * divisor);
  }
  return std::nullopt;
}

/// Leaves under the division only coefficients smaller than the positive `divisor`, the first positive.
Expr divide_by_constant(Expr a, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t shared = divisor;
  for (const auto [coefficient, atom] : a.terms()) {
    if (coefficient / divisor != 0) whole.push_back({coefficient / divisor, atom});
    if (coefficient % divisor != 0) rest.push_back({coefficient % divisor, atom});
    shared = std::gcd(shared, coefficient);
  }
  const int64_t carried = floor_quotient(a.offset(), divisor);
  const Expr outside = linear(whole, carried);
  if (rest.empty()) return outside;

  for (Term& term : rest) term.coefficient /= shared;
  const Expr inside = linear(rest, narrow(a.offset() - Wide{carried} * divisor) / shared);
  divisor /= shared;
  if (const auto merged = merge_nested(inside, divisor)) return outside + *merged;
  if (rest[0].coefficient < 0) return outside - floor_div(divisor - 1 - inside, divisor);
  return outside + quotient_atom(inside, divisor);
}

/// The greatest monomial that divides every term of `a` and of `b`.
Expr common_factor(Expr a, Expr b) {
  int64_t number = 0;
  for (const Expr e : {a, b}) {
    if (e.offset() == kInt64Min) return 1;
    number = std::gcd(number, e.offset());
    for (const Term& term : e.terms()) number = std::gcd(number, term.coefficient);
  }
  Expr common = number;
  for (const Expr factor : factors_of(*b.terms()[0].atom)) {
    if (exact_div(a, common * factor) && exact_div(b, common * factor)) common *= factor;
  }
  return common;
}

Expr divide(Expr a, Expr b) {
  if (b.is_constant()) return b.offset() < 0 ? floor_div(-a, -b) : divide_by_constant(a, b.offset());
  if (const auto quotient = exact_div(a, b)) return *quotient;
  const Expr common = common_factor(a, b);
  if (common == 1) return quotient_atom(a, b);
  return floor_div(exact_div(a, common).value(), exact_div(b, common).value());
}

}  // namespace

Expr floor_div(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) return narrow(floor_quotient<Wide>(a.offset(), b.offset()));
  return b == 0 ? 0 : remembered(Operator::quotient, a, b, [&] { return divide(a, b); });
}

Expr floor_mod(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) {
    return narrow(a.offset() - b.offset() * floor_quotient<Wide>(a.offset(), b.offset()));
  }
  return a - b * floor_div(a, b);
}

Expr ceil_div(Expr a, Expr b) { return -floor_div(-a, b); }

Expr trunc_div(Expr a, Expr b) {
  const Expr same_sign = select(ge(b, 0), ge(a, 0), le(a, 0));
  if (same_sign == 1) return floor_div(a, b);
  return select(same_sign, floor_div(a, b), ceil_div(a, b));
}

Expr trunc_mod(Expr a, Expr b) { return a - b * trunc_div(a, b); }

std::vector<Expr> computed_divisors(Expr e) {
  std::vector<Expr> divisors;
  for_each_atom(e, [&](const Atom& atom) {
    if (has_computed_divisor(atom)) divisors.push_back(atom.operands[1]);
  });
  return divisors;
}

std::optional<ClearedComparison> clear_divisor(Expr comparison) {
  const auto bound = membership(comparison);
  if (!bound || !bound->unit.atom() || !has_computed_divisor(*bound->unit.atom())) return std::nullopt;
  const Expr dividend = bound->unit.atom()->operands[0];
  const Expr divisor = bound->unit.atom()->operands[1];
  Expr inside = 1;
  if (bound->range.has_low()) inside = ge(dividend, bound->range.low * divisor);
  if (bound->range.has_high()) inside = inside && lt(dividend, (bound->range.high + 1) * divisor);
  return ClearedComparison{divisor, bound->inside ? inside : !inside};
}

}  // namespace shapewright
