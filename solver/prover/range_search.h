// Decides a question about one symbol by halving its range until interval arithmetic settles each part.
// It does not mind products and computed divisors, which defeat the case search.
#pragma once

#include "solver/prover/fact_set.h"
#include "solver/prover/outcome.h"

namespace shapewright {

/// As `search_cases`. The answer is unknown if `goal` has more than one symbol.
Outcome search_range(Expr goal, const FactSet& facts, const Assignment& base, int most_steps);

}  // namespace shapewright
