// A small decision procedure for the questions that shapes raise, which answers in microseconds.
//
// It treats each atom as a variable of a linear system. Where the system's solution disagrees with what an
// atom really means, or breaks a fact, it adds that meaning or fact, splitting into cases if need be. A
// witness is always confirmed by plain evaluation. The search is bounded by a count of steps.
#pragma once

#include "solver/prover/fact_set.h"
#include "solver/prover/outcome.h"

namespace shapewright {

/// Copies from `base` the symbols of `e` that `sizes` lacks. A search takes only those that it reads, so that
/// a question does not pay for every symbol of a large model.
void fill_in(Assignment& sizes, Expr e, const Assignment& base);

/// Whether `goal` can hold together with `facts`. `base` gives values to the symbols that the search has no
/// cause to move. Laid over it, the witness meets every fact that `base` does, and all others it touches.
/// Each step is paid for out of `credit`, by the size of its system. In debt, only small systems are solved.
Outcome search_cases(Expr goal, const FactSet& facts, const Assignment& base, int most_steps,
                     int64_t& credit);

/// The same for a goal with one symbol, by halving its range until interval arithmetic settles each part. It
/// does not mind products and computed divisors, which defeat the case search. With more symbols it is
/// unknown.
Outcome search_range(Expr goal, const FactSet& facts, const Assignment& base, int most_steps);

/// A witness of all `conditions` among the least few values of their symbols, if those are few. It proves
/// nothing.
Outcome search_least_sizes(std::span<const Expr> conditions, const FactSet& facts);

}  // namespace shapewright
