#include "engine/verify/tensor_rules/tensor_prover.h"

#include <algorithm>

#include "engine/verify/tensor_rules/element_prover.h"
#include "engine/verify/tensor_rules/trials.h"
#include "engine/verify/terms/choices.h"

namespace shapewright::terms {
namespace {

constexpr size_t kMostCases = 200'000;
/// After so many cases that are not proved, the search for a counterexample ends.
constexpr size_t kMostFailures = 60;
constexpr int kTrials = 12;

enum Stage : uint8_t { can_hold, is_defined, same_shape, same_elements };

class Proof {
 public:
  Proof(const TensorRule& rule, const QuestionSink& sink, const ScriptSink& scripts)
      : rule_(rule), prover_(rule, pool_, sink, scripts) {
    for (const char* statement :
         {"its condition can hold", "the replacement is defined wherever the pattern is",
          "the replacement has the same shape and type",
          rule.is_rounding ? "the replacement has the same elements over the reals"
                           : "the replacement has the same elements, bit for bit"})
      obligations_.push_back({statement, {Verdict::proved, Rung::normal_form}});
    obligations_[can_hold].verdict = {};
  }

  std::vector<Obligation> run() {
    Choices choices;
    size_t cases = 0;
    do {
      try {
        if (++cases > kMostCases) throw Undetermined{"it has too many cases"};
        try_case(choices);
      } catch (const Undetermined& failure) {
        return give_up(failure.reason);
      } catch (const ExprOverflow&) {
        return give_up("a formula is too large");
      }
    } while (!refuted_ && failures_ < kMostFailures && choices.advance());
    if (refuted_) obligations_.resize(*refuted_ + size_t{1});
    if (obligations_[can_hold].verdict.kind != Verdict::proved && !misfit_.empty())
      obligations_[can_hold].counterexample = {misfit_};
    return std::move(obligations_);
  }

 private:
  std::vector<Obligation> give_up(const std::string& reason) {
    return {{obligations_[is_defined].statement, {}, {reason}}};
  }

  void try_case(Choices& choices) {
    std::optional<Case> made;
    try {
      made.emplace(
          rule_, [&](size_t options) { return choices.choose(options); },
          [&](const std::string& name, int64_t least) { return prover_.symbol(name, least); });
      prover_.premises = made->premises;
      prover_.statement = obligations_[is_defined].statement;
      made->instance.make_replacement([&](Expr claim) { return prover_.proves(claim); });
    } catch (const CannotRun& failure) {  // the matcher stops at the same place
      if (made || !has_replacement_misfit_) misfit_ = failure.reason;
      has_replacement_misfit_ = has_replacement_misfit_ || made;
      return;
    }
    if (obligations_[can_hold].verdict.kind != Verdict::proved) {
      auto trial = Trial::draw(*made, 1, random_);
      if (trial && trial->runs()) obligations_[can_hold].verdict = {Verdict::proved, Rung::samples};
    }
    prove(*made);
  }

  void prove(const Case& one) {
    const Instance& instance = one.instance;
    const Shape& shape = instance.pattern->shape;
    const Shape& new_shape = instance.replacement->shape;
    std::vector<std::pair<Stage, Expr>> claims;
    claims.reserve(instance.of_replacement.required.size());
    for (const Expr claim : instance.of_replacement.required) claims.emplace_back(is_defined, claim);
    for (const Expr claim : instance.of_replacement.limits) claims.emplace_back(is_defined, claim);
    claims.emplace_back(same_shape, eq(instance.pattern->type, instance.replacement->type));
    claims.emplace_back(same_shape, shape.size() == new_shape.size());
    for (size_t axis = 0; axis < std::min(shape.size(), new_shape.size()); ++axis)
      claims.emplace_back(same_shape, eq(shape[axis], new_shape[axis]));
    claims.emplace_back(same_elements, 1);
    for (const auto& [stage, claim] : claims) {
      Obligation& obligation = obligations_[stage];
      prover_.statement = obligation.statement;
      prover_.rung = Rung::normal_form;
      if (!(stage == same_elements ? prover_.proves_same(instance.pattern, instance.replacement)
                                   : prover_.proves(claim)))
        return fail(one, stage, claim);
      if (obligation.verdict.kind == Verdict::proved)
        obligation.verdict.rung = std::max(obligation.verdict.rung, prover_.rung);
    }
  }

  void fail(const Case& one, Stage stage, Expr claim) {
    if (std::ranges::any_of(one.premises, [&](Expr premise) { return prover_.proves(!premise); })) return;
    ++failures_;
    Obligation& obligation = obligations_[stage];
    obligation.verdict = {};
    // The kernels may let a broken claim pass, and all types that are symbols are float32 to them.
    const Expr is_filled = has_elements(*one.instance.pattern);
    for (int attempt = 0; attempt < kTrials; ++attempt) {
      auto trial = Trial::draw(one, stage != same_elements && attempt % 2 == 0 ? !claim : is_filled, random_);
      if (auto lines = trial && trial->runs() ? trial->difference() : std::nullopt) {
        obligation = {obligation.statement, {Verdict::refuted, Rung::samples}, std::move(*lines)};
        refuted_ = stage;
        return;
      }
    }
  }

  const TensorRule& rule_;
  ExprPool pool_;
  ElementProver prover_;
  std::mt19937 random_{1};
  std::vector<Obligation> obligations_;
  std::optional<Stage> refuted_;
  size_t failures_ = 0;
  std::string misfit_;  // why a case did not apply
  bool has_replacement_misfit_ = false;
};

}  // namespace

std::vector<Obligation> prove_tensor_rule(const TensorRule& rule, const QuestionSink& sink,
                                          const ScriptSink& scripts) {
  return Proof(rule, sink, scripts).run();
}

}  // namespace shapewright::terms
