// Divisions by something other than a constant, which are neither linear nor always defined.
#pragma once

#include "solver/expr/expr.h"

namespace shapewright {

inline bool has_computed_divisor(const Atom& atom) {
  return atom.kind == AtomKind::floor_div && !atom.operands[1].is_constant();
}

/// The divisors in `e` that are not constants.
std::vector<Expr> computed_divisors(Expr e);

/// If `comparison` compares one such quotient with a constant: its divisor, and the comparison without a
/// division that says the same wherever that divisor is positive.
struct ClearedComparison {
  Expr divisor;
  Expr condition;
};
std::optional<ClearedComparison> clear_divisor(Expr comparison);

}  // namespace shapewright
