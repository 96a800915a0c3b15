#pragma once

#include "solver/expr/evaluate.h"

namespace shapewright {

/// The value of `e` where no bound of a slice is clamped. It is a guess, which the caller has to prove.
inline std::optional<int64_t> at_large_sizes(Expr e) {
  constexpr int64_t kLarge = int64_t{1} << 30;
  Assignment sizes;
  for (const Atom* symbol : e.symbols()) sizes.set(*symbol, kLarge);
  return evaluate(e, sizes);
}

}  // namespace shapewright
