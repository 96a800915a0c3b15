// The facts that hold where a proof stands, and a record of what was concluded from them.
#pragma once

#include <unordered_map>

#include "engine/ir/graph.h"
#include "solver/prover/scope.h"

namespace shapewright::proof {

/// A claim about sizes and positions that a proof rests on.
struct Obligation {
  std::string about;
  std::vector<Expr> given;
  Expr claim;
};

/// Thrown when a proof has used up its effort.
struct Exhausted {};

class Ledger {
 public:
  /// Each question takes from `effort`, by its size and by how hard it was, so that a verdict does not depend
  /// on the machine.
  Ledger(Scope& facts, const Prover& prover, int64_t& effort, bool records)
      : scope(&facts), prover_(prover), effort_(effort), records_(records) {}

  bool proves(Expr claim) { return noted(scope->proves(claim), claim); }
  bool proves_quickly(Expr claim) { return noted(scope->proves_quickly(claim), claim); }
  Expr simplify(Expr size);

  Scope* scope;  // the facts of the first model, in the region at hand
  /// What is being read or compared. A null node stands for the outputs and the demands.
  const Node* node = nullptr;
  bool is_of_second = false;
  std::vector<Obligation> obligations;

 private:
  uint64_t count_searches() const;
  bool noted(bool is_proved, Expr claim);

  const Prover& prover_;
  int64_t& effort_;
  uint64_t searches_ = count_searches();
  bool records_;
  std::unordered_map<Expr, const Scope*, ExprHash> seen_;  // where each was last recorded
};

}  // namespace shapewright::proof
