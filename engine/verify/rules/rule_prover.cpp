#include "engine/verify/rules/rule_prover.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/error.h"
#include "engine/verify/rules/implication.h"
#include "engine/verify/rules/replay.h"
#include "engine/verify/rules/small_solutions.h"
#include "engine/verify/tensor_rules/tensor_prover.h"
#include "engine/verify/tensor_rules/tensor_rule.h"
#include "engine/verify/terms/choices.h"

namespace shapewright {
namespace {

/// Steps are symbolic here, so the questions are nonlinear and far harder than a model's.
constexpr unsigned kRuleEffort = 20'000'000;
constexpr int kSearchEffort = 3000;
/// Up to this rank, each order of a Transpose is tried by itself, so that a counterexample can be replayed.
constexpr size_t kSmallRank = 3;
constexpr size_t kMostInstances = 2000;
constexpr int64_t kLargestReplay = 64;
constexpr int kLargestSearch = 7;
constexpr int kMostReplays = 400;

enum Stage : uint8_t { can_hold, is_defined, same_shape, same_elements };
constexpr std::array kStatements{
    "its condition can hold", "the replacement is defined wherever the pattern is",
    "the replacement has the same shape", "the replacement reads the same elements"};

class RuleProof {
 public:
  RuleProof(const Rule& rule, const QuestionSink& sink) : rule_(rule), sink_(sink) {
    prover_.z3_effort = kRuleEffort;
    prover_.z3_patience = 3;
    prover_.search_credit *= 100;
    for (const char* statement : kStatements)
      obligations_.push_back({statement, {Verdict::proved, Rung::normal_form}});
    obligations_[can_hold].verdict = {Verdict::refuted, Rung::normal_form};
  }

  std::vector<Obligation> run() {
    const bool transposes = rule_.pattern.count(RuleOp::transpose) > 0;
    if (rule_.most_axes || transposes) try_ranks(rule_.most_axes.value_or(kSmallRank), false, true);
    if (!rule_.most_axes) try_ranks(RuleInstance::enough_axes(rule_), transposes, false);
    if (obligations_[can_hold].verdict.kind == Verdict::refuted && !refuted_) refuted_ = can_hold;
    obligations_.resize(refuted_.value_or(same_elements) + size_t{1});
    return std::move(obligations_);
  }

 private:
  void try_ranks(size_t most, bool any_order, bool even_redundant) {
    for (size_t axes = 1; axes <= most; ++axes) {
      Choices choices;
      do {
        if (refuted_) return;
        if (++instances_ > kMostInstances) return give_up();
        try {
          const RuleInstance instance(rule_, axes, any_order,
                                      [&](size_t options) { return choices.choose(options); });
          if (instance.replacement() && (even_redundant || !instance.is_redundant()))
            prove(instance, !any_order);
        } catch (const ExprOverflow&) {
          return give_up();
        } catch (const SyntaxError&) {  // the same in a formula, or a division by 0
          return give_up();
        }
      } while (choices.advance());
    }
  }

  void give_up() {
    for (Obligation& obligation : obligations_) obligation.verdict = {};
  }

  void prove(const RuleInstance& instance, bool can_replay) {
    std::vector<Expr> premises = instance.premises();
    if (!is_possible(instance, can_replay)) return;
    for (const Stage stage : {is_defined, same_shape, same_elements}) {
      if (stage == same_elements) {
        for (size_t axis = 0; axis < instance.index().size(); ++axis)
          premises.push_back(lt(instance.index()[axis], instance.pattern().layout.extents[axis]));
      }
      const std::vector<Expr> claims = stage == is_defined   ? instance.is_defined()
                                       : stage == same_shape ? instance.has_same_shape()
                                                             : instance.reads_same_elements();
      for (const Expr claim : claims) {
        if (claim != 1) show(stage, instance, premises, claim, can_replay);
        if (refuted_) return;
      }
    }
  }

  /// False only if it is proved that the rule never fires in this instance.
  bool is_possible(const RuleInstance& instance, bool is_real) {
    const Expr premise = all_of(instance.premises());
    if (premise == 0) return false;
    Verdict verdict{Verdict::refuted, Rung::samples};
    if (!small_solution(instance.symbols(), instance.premises(), 4, kSearchEffort, random_))
      verdict = Scope(prover_).decide(!premise);
    Verdict& held = obligations_[can_hold].verdict;
    if (verdict.kind == Verdict::refuted && is_real && held.kind != Verdict::proved)
      held = {Verdict::proved, verdict.rung};
    if (verdict.kind != Verdict::proved && held.kind == Verdict::refuted) held = {};
    return verdict.kind != Verdict::proved;
  }

  void show(Stage stage, const RuleInstance& instance, const std::vector<Expr>& premises, Expr claim,
            bool can_replay) {
    Obligation& obligation = obligations_[stage];
    std::vector<Expr> broken = premises;
    broken.push_back(!claim);
    std::optional<Assignment> values = search(instance, broken);
    Verdict verdict{Verdict::refuted, Rung::samples};
    if (!values) {
      verdict =
          decide_implication(prover_, instance, premises, claim, [&](std::span<const Expr> given, Expr goal) {
            if (sink_) sink_(obligation.statement, given, goal);
          });
    }
    if (!values && verdict.kind == Verdict::refuted) values = solve(instance, broken);
    if (verdict.kind == Verdict::proved) {
      if (obligation.verdict.kind == Verdict::proved)
        obligation.verdict.rung = std::max(obligation.verdict.rung, verdict.rung);
      return;
    }
    // After a claim that is only unproved, a later one may still show the fault.
    // Places that are symbols may have values that no Transpose has, so those refute nothing.
    obligation.verdict = {};
    // The terms do not know what a Cast does to a value, so only a run shows that the sides differ.
    for (int attempt = 0; values && can_replay && attempt < kMostReplays; ++attempt) {
      if (const auto lines = replay(instance, *values)) {
        refuted_ = stage;
        obligation = {obligation.statement, verdict, {"at " + instance.describe(*values)}};
        obligation.counterexample.insert(obligation.counterexample.end(), lines->begin(), lines->end());
        return;
      }
      if (attempt == 0) broken.push_back(is_playable(instance));
      values = small_solution(instance.symbols(), broken, kLargestSearch, kSearchEffort, random_);
    }
  }

  std::optional<Assignment> search(const RuleInstance& instance, std::vector<Expr> conditions) {
    conditions.push_back(is_playable(instance));
    for (const int64_t limit : {2, 4, kLargestSearch}) {
      if (auto values = small_solution(instance.symbols(), conditions, limit, kSearchEffort, random_))
        return values;
    }
    return std::nullopt;
  }

  std::optional<Assignment> solve(const RuleInstance& instance, const std::vector<Expr>& conditions) {
    Expr all_symbols = 0;
    Expr small = is_playable(instance);
    for (const Expr symbol : instance.symbols()) {
      all_symbols += symbol;
      small = small && le(abs(symbol), kLargestReplay);
    }
    auto values = Scope(prover_).example(all_of(conditions) && small, all_symbols);
    return values ? values : Scope(prover_).example(all_of(conditions), all_symbols);
  }

  const Rule& rule_;
  const QuestionSink& sink_;
  Prover prover_;
  std::mt19937 random_{1};
  std::vector<Obligation> obligations_;
  std::optional<Stage> refuted_;
  size_t instances_ = 0;
};

}  // namespace

std::vector<Obligation> prove_rule(const Rule& rule, const QuestionSink& sink, const ScriptSink& scripts) {
  if (rule.over_tensors) return terms::prove_tensor_rule(*rule.over_tensors, sink, scripts);
  return RuleProof(rule, sink).run();
}

std::string reach_of_proof(const Rule& rule) {
  if (rule.over_tensors)
    return fmt::format("for all sizes, up to rank {}; {}", terms::kMostAxes,
                       rule.is_rounding ? "rounding" : "exact");
  return rule.most_axes ? fmt::format("for all sizes, up to rank {}", *rule.most_axes)
                        : "for all sizes and any rank";
}

std::optional<std::string> describe_failure(const Rule& rule, std::span<const Obligation> obligations) {
  // A refutation says more than a proof that was not found.
  const auto weight = [](const Obligation& obligation) {
    return obligation.verdict.kind == Verdict::refuted   ? 2
           : obligation.verdict.kind == Verdict::unknown ? 1
                                                         : 0;
  };
  const Obligation& worst = *std::ranges::max_element(obligations, {}, weight);
  if (worst.verdict.kind == Verdict::proved) return std::nullopt;
  std::string text =
      fmt::format("{}: rule '{}': it is {} that {}", rule.place, rule.name,
                  worst.verdict.kind == Verdict::refuted ? "false" : "not proved", worst.statement);
  for (const std::string& line : worst.counterexample) text += "\n  " + line;
  return text;
}

std::vector<Rule> load_rules(std::string_view text, const std::string& file) {
  std::vector<Rule> rules = parse_rules(text, file);
  for (const Rule& rule : rules) {
    if (const auto failure = describe_failure(rule, prove_rule(rule))) throw Error(*failure);
  }
  return rules;
}

}  // namespace shapewright
