// How a size is shown to people. Two sizes that a file names alike are two symbols, but both read as that
// name.
#pragma once

#include "solver/expr/pool.h"

namespace shapewright {

class Speller {
 public:
  Speller() = default;
  Speller(const Speller&) = delete;
  Speller& operator=(const Speller&) = delete;
  virtual ~Speller() = default;

  /// What `e` comes to where the names are true. It may be a constant. Any thread may call it.
  virtual Expr in_names(Expr e) = 0;
};

/// `e` in the names that its pool's speller knows, for display alone: nothing may be concluded from it. A
/// name never makes a constant, so then it is `e` itself.
inline Expr spelled(Expr e) {
  const auto speller = e.is_constant() ? nullptr : e.sum()->pool->speller.lock();
  const Expr named = speller ? speller->in_names(e) : e;
  return named.is_constant() ? e : named;
}

}  // namespace shapewright
