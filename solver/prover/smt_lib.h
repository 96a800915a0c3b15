// A question as SMT-LIB 2, for any solver. Z3 has no part in writing it.
#pragma once

#include <string_view>

#include "solver/expr/expr.h"

namespace shapewright {

/// A script that is `unsat` exactly if `claim` follows from `hypotheses` and from the ranges of the symbols.
/// `title` and the symbols' names appear only in comments.
std::string to_smt_lib(std::string_view title, std::span<const Expr> hypotheses, Expr claim);

}  // namespace shapewright
