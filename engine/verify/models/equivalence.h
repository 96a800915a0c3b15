// Proves that a second model gives what a first does, wherever that runs. It runs neither, and rewrites
// neither.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/verify/models/proof/walk.h"

namespace shapewright {

struct Interface {
  std::vector<proof::Pair> inputs;  // one with a default may have no partner
  std::vector<proof::Pair> outputs;
};

/// By name, or else by position. Throws Error if the models' inputs or outputs do not correspond.
Interface pair_interfaces(const Model& first, const Model& second, bool by_position);

struct Equivalence {
  /// Where the proof stopped. If it is absent, the models are equal wherever `conditions` hold.
  std::optional<proof::Stuck> stuck;
  bool rounds = false;
  /// All these are in the symbols of the first model.
  std::vector<Expr> conditions = {};
  /// Conditions under which the second runs and the first does not.
  std::vector<Expr> only_second = {};
  /// Conditions under which the two may well differ.
  std::vector<Expr> suspects = {};
  /// What was proved of sizes and positions on the way, if that was asked for.
  std::vector<proof::Obligation> obligations = {};
};

struct ProofOptions {
  /// Only bit for bit.
  bool exact = false;
  /// Fills `Equivalence::obligations`.
  bool records = false;
};

/// Both have been through `infer_demands`, and have no calls of functions.
Equivalence prove_equivalent(Analysis& first, Analysis& second, const Interface& interface,
                             const ProofOptions& options = {});

}  // namespace shapewright
