// Facts that hold in one place, and the ladder that answers questions about them.
#pragma once

#include <array>

#include "solver/prover/fact_set.h"
#include "solver/prover/outcome.h"
#include "solver/prover/samples.h"
#include "solver/prover/z3_solver.h"

namespace shapewright {

/// The ways to an answer, cheapest first.
enum class Rung : uint8_t { normal_form, intervals, cache, samples, cases, z3, none };
inline constexpr size_t kRungs = static_cast<size_t>(Rung::none) + 1;
const char* to_string(Rung rung);

struct Verdict {
  enum Kind : uint8_t { proved, refuted, unknown };
  Kind kind = unknown;
  Rung rung = Rung::none;
};

/// What the scopes of one model share.
struct Prover {
  Z3Solver z3;
  /// Z3's `rlimit` for one question.
  unsigned z3_effort = 100'000;
  /// Z3 is not asked again once it has given up this often, which bounds the time that any model takes.
  int z3_patience = 8;
  /// A search for a tidier form costs its size if it finds none, and earns it back if it does. In debt,
  /// only small expressions are tidied.
  int64_t tidying_credit = 1500;
  /// What the case search may spend; each question earns a little. In debt Z3 is not asked either, so the
  /// time that proofs take grows no faster than the model.
  int64_t search_credit = 50'000'000;
  /// How many questions each rung has answered.
  std::array<uint64_t, kRungs> answers{};
};

class Scope {
 public:
  explicit Scope(Prover& prover) : prover_(&prover) {}

  /// A scope that starts with this one's facts. What it learns stays in it.
  Scope nested() const;
  /// The same for questions about `symbols` and new ones. It has only the facts that they reach, so its cost
  /// does not grow with the rest of a model.
  Scope nested(std::vector<const Atom*> symbols) const;
  /// Takes over the facts that `outer`, from which this scope was nested, has gained since. False if they
  /// contradict this scope's own.
  bool catch_up(const Scope& outer);

  /// Adds a fact, in the plainest form found. False if it contradicts the others; see `conflict`.
  bool assume(Expr condition, uint32_t owner = 0);
  /// A set of facts that rules `condition` out and from which none can be dropped.
  std::vector<Fact> conflict(Expr condition) const;
  std::span<const Fact> facts() const { return facts_.all(); }
  /// The facts added after this scope was nested, other than by `catch_up`.
  std::vector<Fact> own_facts() const;

  Verdict decide(Expr claim) { return decide(claim, Effort::full); }
  bool proves(Expr claim) { return decide(claim).kind == Verdict::proved; }
  /// The same without Z3, for when a "no" costs only tidiness.
  bool proves_quickly(Expr claim) { return decide(claim, Effort::quick).kind == Verdict::proved; }
  /// Small values of the symbols of `condition` and `also` at which it and the facts hold, if any are found.
  std::optional<Assignment> example(Expr condition, Expr also = 0) {
    return example(condition, Effort::full, also);
  }
  /// Sizes that meet the facts and have a value for each symbol of `e`. There may be none.
  std::span<const Assignment> samples(Expr e);
  Interval range(Expr e) const { return facts_.range(e); }

  /// An expression that equals `e` wherever the facts hold, without the cases that they rule out.
  Expr simplify(Expr e);

 private:
  /// Tidying an expression or a fact is never worth a call to Z3.
  enum class Effort : uint8_t { quick, full };
  struct Answer {
    Verdict verdict;
    size_t facts;  // how many there were: a proof outlives new facts, and other answers do not
    Effort effort;
  };
  struct Simplified {
    Expr result;
    size_t facts;
  };

  Verdict climb(Expr claim, Effort effort);
  Verdict decide(Expr claim, Effort effort);
  Outcome solve(Expr goal, Effort effort, Rung& rung);
  std::optional<Assignment> example(Expr condition, Effort effort, Expr also = 0);

  // learn.cpp
  bool record(const Fact& fact);
  bool assume_bounds(Expr condition, uint32_t owner);
  Expr as_comparison(Expr condition);
  void define_symbol(Expr difference);

  // simplify.cpp
  Expr simplify_parts(Expr e);
  std::optional<Expr> drop_one_case(Expr e);
  static Term largest_term(Expr equation);
  bool has_equations(Expr e) const;
  Expr apply_equations(Expr e) const;
  bool equal(Expr a, Expr b);

  Prover* prover_;
  FactSet facts_;
  Samples samples_;
  std::vector<bool> inherited_;                        // by fact
  size_t outer_facts_ = 0;                             // how many of the outer scope's facts are here
  std::optional<std::vector<const Atom*>> subjects_;   // if only the outer facts about these are here
  std::unordered_map<const Atom*, Expr> definitions_;  // symbols that equal an expression of older ones
  /// Other expressions that are 0, by the first symbol of their largest term.
  std::unordered_map<const Atom*, std::vector<Expr>> equations_;
  std::unordered_map<Expr, Answer, ExprHash> answers_;
  std::unordered_map<Expr, Simplified, ExprHash> simplified_;
};

}  // namespace shapewright
