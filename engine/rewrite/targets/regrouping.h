// The sizes that a Reshape splits or merges, as products of common factors.
#pragma once

#include <algorithm>

#include "engine/ir/type.h"

namespace shapewright {

struct Regrouping {
  struct Product {
    int64_t number = 1;
    std::vector<Expr> factors = {};
  };

  /// Throws ExprOverflow.
  Regrouping(const Shape& from, const Shape& to);

  /// Whether it multiplies a sum, such as `n + 1`, by another size, in a way that takes algebra to follow.
  bool multiplies_sums() const;

  /// The first axis that changes. The products are those of the axes from there to the last that does.
  size_t first = 0;
  std::vector<Product> before;
  std::vector<Product> after;
};

inline bool is_sum(Expr size) { return size.terms().size() + (size.offset() != 0 ? 1 : 0) > 1; }

/// Whether it goes down as some size goes up, so that only a fact can say that it is not negative.
inline bool falls(Expr size) {
  return std::ranges::all_of(size.terms(), [](const Term& term) { return term.coefficient < 0; }) &&
         !size.is_constant();
}

}  // namespace shapewright
