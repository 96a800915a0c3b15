#include "engine/rewrite/rule_prover.h"

#include <algorithm>

#include "solver/expr/pool.h"

namespace shapewright {
namespace {

/// Steps are symbolic here, so the questions are nonlinear and far harder than a model's.
constexpr unsigned kRuleEffort = 50'000'000;

class RuleProof {
 public:
  explicit RuleProof(const Rule& rule) : rule_(rule) { prover_.z3_effort = kRuleEffort; }

  std::vector<Obligation> run() {
    const Expr extent = symbol("extent(" + rule_.tensor + ")", kAnySize);
    // What a formula looks like says nothing about its value, so such a test may go either way.
    AxisBinding binding(rule_, extent, [&](const Syntax& call, Expr) {
      return ne(pool_.new_symbol(call.text, {0, 1}), 0);
    });
    Window before{0, extent, 1};
    for (const RuleStep& step : rule_.pattern) {
      AxisParameters parameters;
      for (size_t index = 0; index < parameters.size(); ++index)
        parameters[index] = symbol(step.parameters[index].text, {});
      binding.bind(step, parameters);
      steps_.push_back(parameters.back());
      premise_ = premise_ && step.op->defined(before.count, parameters);
      const Window next = step.op->window(before.count, parameters);
      before = {before.start + next.start * before.step, next.count, before.step * next.step};
    }
    if (rule_.when) premise_ = premise_ && binding.value(*rule_.when);
    if (rule_.where) premise_ = premise_ && binding.value(*rule_.where);

    Window after{0, extent, 1};
    Expr defined = 1;
    if (rule_.replacement) {
      const AxisParameters parameters = binding.values(*rule_.replacement);
      defined = rule_.replacement->op->defined(extent, parameters);
      after = rule_.replacement->op->window(extent, parameters);
    }
    const Expr index = symbol("index", kAnySize);
    const Expr same_element = eq(before.start + index * before.step, after.start + index * after.step);
    if (can_hold() && show("the replacement is defined wherever the pattern is", defined) &&
        show("the replacement has the same shape", eq(before.count, after.count))) {
      show("the replacement reads the same elements", implies(lt(index, before.count), same_element));
    }
    return std::move(obligations_);
  }

 private:
  Expr symbol(const std::string& name, Interval range) {
    return names_.emplace_back(pool_.new_symbol(name, range));
  }

  bool can_hold() {
    Verdict verdict = Scope(prover_).decide(!premise_);
    if (verdict.kind != Verdict::unknown)
      verdict.kind = verdict.kind == Verdict::proved ? Verdict::refuted : Verdict::proved;
    obligations_.push_back({"its condition can hold", verdict, ""});
    return verdict.kind == Verdict::proved;
  }

  /// False if the claim is refuted. After one that is only unproved, a later one may still show the fault.
  bool show(std::string statement, Expr claim) {
    const Verdict verdict = decide_by_signs(Scope(prover_), 1, implies(premise_, claim), steps_);
    obligations_.push_back(
        {std::move(statement), verdict, verdict.kind == Verdict::refuted ? counterexample(claim) : ""});
    return verdict.kind != Verdict::refuted;
  }

  /// Once the sign of each step is known, a product with a step is monotone, which is all that most proofs
  /// need.
  Verdict decide_by_signs(Scope scope, Expr monotone, Expr claim, std::span<const Expr> steps) {
    if (steps.empty()) return scope.decide(implies(scope.simplify(monotone), scope.simplify(claim)));
    Verdict hardest{Verdict::proved, Rung::normal_form};
    for (const int64_t sign : {1, -1, 0}) {
      Scope inner = scope.nested();
      inner.assume(sign == 0 ? eq(steps[0], 0) : gt(sign * steps[0], 0));
      const Verdict verdict = decide_by_signs(std::move(inner), monotone && scaled_premises(sign * steps[0]),
                                              claim, steps.subspan(1));
      if (verdict.kind != Verdict::proved) return verdict;
      hardest.rung = std::max(hardest.rung, verdict.rung);
    }
    return hardest;
  }

  /// `e >= 0` implies `e * factor >= 0`, for each comparison of the premise. `factor` is not negative.
  Expr scaled_premises(Expr factor) const {
    Expr lemmas = 1;
    for_each_atom(premise_, [&](const Atom& atom) {
      if (atom.kind != AtomKind::nonnegative || factor.is_constant() ||
          std::ranges::count(Expr(atom).symbols(), factor.symbols()[0]) > 0)
        return;
      lemmas = lemmas && implies(Expr(atom), ge(atom.operands[0] * factor, 0));
    });
    return lemmas;
  }

  std::string counterexample(Expr claim) {
    const Expr broken = premise_ && !claim;
    std::optional<Assignment> sizes;
    for (const int64_t limit : {4, 32}) {
      Expr small = 1;
      for (const Expr name : names_) small = small && le(name, limit) && ge(name, -limit);
      if (!sizes) sizes = Scope(prover_).example(broken && small);
    }
    if (!sizes) sizes = Scope(prover_).example(broken);
    std::string text;
    for (const Expr name : names_) {
      const auto value = sizes ? sizes->get(*name.atom()) : std::nullopt;
      if (!value || std::ranges::count(broken.symbols(), name.atom()) == 0) continue;
      text += (text.empty() ? "" : ", ") + name.atom()->name + " = " + std::to_string(*value);
    }
    return text;
  }

  const Rule& rule_;
  ExprPool pool_;
  Prover prover_;
  std::vector<Expr> names_;
  std::vector<Expr> steps_;
  Expr premise_ = 1;
  std::vector<Obligation> obligations_;
};

}  // namespace

std::vector<Obligation> prove_rule(const Rule& rule) { return RuleProof(rule).run(); }

}  // namespace shapewright
