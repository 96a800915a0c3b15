// Sums of divisions of one symbol by constants. Such a sum repeats, up to a constant, with a fixed period,
// so one period of values determines it, and shows its shortest form.
#pragma once

#include "solver/expr/expr.h"

namespace shapewright {

/// `e` with each such sum in its shortest known form: `n // 2 - (n + 2) // 4` is `n // 4`.
/// The value is the same at every integer.
Expr shorten_periodic_sums(Expr e);

/// `n % k == r`, if `condition` says just that of one symbol.
std::optional<Expr> as_congruence(Expr condition);

}  // namespace shapewright
