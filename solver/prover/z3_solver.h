// The last rung of the ladder, and the only code that sees Z3.
#pragma once

#include <memory>

#include "solver/prover/outcome.h"

namespace shapewright {

class Z3Solver {
 public:
  Z3Solver();
  ~Z3Solver();
  Z3Solver(const Z3Solver&) = delete;
  Z3Solver& operator=(const Z3Solver&) = delete;

  /// Whether all `conditions` can hold with each symbol in its range. `effort` is Z3's `rlimit`, a count of
  /// steps, so the answer does not depend on the machine's load. Lack of memory is std::bad_alloc.
  Outcome solve(std::span<const Expr> conditions, unsigned effort);

 private:
  struct State;
  std::unique_ptr<State> state_;  // made at the first question: a context costs more than most models do
};

}  // namespace shapewright
