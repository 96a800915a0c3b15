// A list of sizes as one short formula of a tensor's shape, applied to all entries at once. The pads of an
// image, `[0, 0, height % 2, width % 2, 0, 0, 1, 1]`, then take as many nodes as one of them would.
#pragma once

#include "engine/ir/type.h"
#include "solver/prover/scope.h"

namespace shapewright {

/// `(shape[axes] + shifts) // divisors * factors + offsets`, or the same with `%`.
struct SizeFormula {
  bool is_remainder = false;
  std::vector<int64_t> axes = {};
  std::vector<int64_t> shifts = {};
  std::vector<int64_t> divisors = {};
  std::vector<int64_t> factors = {};
  std::vector<int64_t> offsets = {};
};

/// Guessed at sample sizes, and proved. Nothing if no such formula is found.
std::optional<SizeFormula> fit_formula(Scope& scope, const Shape& shape, std::span<const Expr> sizes,
                                       bool is_remainder);

}  // namespace shapewright
