// An expression seen as a linear form over its atoms.
#pragma once

#include "solver/expr/expr.h"

namespace shapewright {

/// `value`, or ExprOverflow if int64 cannot hold it.
inline int64_t narrow(Wide value) {
  if (value < kInt64Min || value > kInt64Max) throw ExprOverflow();
  return static_cast<int64_t>(value);
}

/// The expression with these terms, which are sorted by atom and have no coefficient 0.
Expr linear(std::span<const Term> terms, int64_t offset = 0);

/// `scale * unit + offset`, where `unit` has no offset, coprime coefficients and a positive first one.
/// All that is known of `2 * n - 4` and of `3 - n` is thereby knowledge of the one unit `n`.
struct Scaled {
  int64_t scale;
  Expr unit;
  int64_t offset;
};
/// `e` must not be a constant.
Scaled scaled(Expr e);

/// The coefficient of `atom` among the terms of `e`, or 0.
int64_t coefficient_of(Expr e, const Atom& atom);

/// The atoms whose product is `atom`: itself, unless it is a product.
std::vector<Expr> factors_of(const Atom& atom);

/// What a comparison says of a unit: it lies inside `range`, or else outside.
struct Membership {
  Expr unit;
  Interval range;
  bool inside;
};
/// Nothing if `condition` is not a single comparison.
std::optional<Membership> membership(Expr condition);

}  // namespace shapewright
