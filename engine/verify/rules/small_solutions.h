// Finding small values of symbols that meet some conditions, by a seeded search.
#pragma once

#include <random>

#include "solver/expr/evaluate.h"

namespace shapewright {

/// Gives `symbols` values of magnitude at most `limit`, in their order, and goes back where a condition
/// fails. Nothing if `effort` values were tried in vain.
std::optional<Assignment> small_solution(std::span<const Expr> symbols, std::span<const Expr> conditions,
                                         int64_t limit, int effort, std::mt19937& random);

}  // namespace shapewright
