// Proves a rule for all sizes, zero included, and for any rank that it applies to.
#pragma once

#include "engine/verify/rules/rule.h"
#include "solver/prover/scope.h"

namespace shapewright {

struct Obligation {
  std::string statement;  // "the replacement has the same shape"
  Verdict verdict;
  /// If refuted by one: values in the rule's own names, then what the executor makes of both sides there.
  std::vector<std::string> counterexample = {};
};

/// Sees each question that a proof comes down to: `claim` follows from `hypotheses`.
using QuestionSink =
    std::function<void(const std::string& statement, std::span<const Expr> hypotheses, Expr claim)>;

/// The same for a question about elements, as SMT-LIB 2 that is `unsat`.
using ScriptSink = std::function<void(const std::string& statement, const std::string& script)>;

/// The obligations in order, up to the first that is refuted.
std::vector<Obligation> prove_rule(const Rule& rule, const QuestionSink& sink = nullptr,
                                   const ScriptSink& scripts = nullptr);

/// "for all sizes and any rank"
std::string reach_of_proof(const Rule& rule);
/// Nothing if all obligations are proved. Otherwise the lines of an error.
std::optional<std::string> describe_failure(const Rule& rule, std::span<const Obligation> obligations);

/// Parses and proves. Throws Error, with the counterexample of a rule that is wrong.
std::vector<Rule> load_rules(std::string_view text, const std::string& file);

}  // namespace shapewright
