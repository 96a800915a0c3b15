#include "solver/expr/quotient.h"

#include "solver/expr/evaluate.h"
#include "solver/expr/linear.h"

namespace shapewright {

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
