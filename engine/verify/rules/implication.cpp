#include "engine/verify/rules/implication.h"

#include <algorithm>

#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

bool mentions(Expr e, Expr symbol) { return std::ranges::count(e.symbols(), symbol.atom()) > 0; }

/// The premises that share a symbol with the claim, or with another such premise.
Expr bearing_on(Expr claim, std::span<const Expr> premises) {
  std::vector<Expr> rest(premises.begin(), premises.end());
  Expr found = 1;
  const auto bears = [&](Expr premise) {
    return std::ranges::any_of(premise.symbols(), [&](const Atom* symbol) {
      return mentions(claim, Expr(*symbol)) || mentions(found, Expr(*symbol));
    });
  };
  for (auto next = std::ranges::find_if(rest, bears); next != rest.end();
       next = std::ranges::find_if(rest, bears)) {
    found = found && *next;
    rest.erase(next);
  }
  return found;
}

struct Question {
  std::vector<Expr> cases;
  Expr premise;
  Expr claim;
  Expr lemmas = 1;  // true by themselves, in these cases

  Question with(Expr symbol, int64_t value) const {
    const auto put = [&](Expr e) { return symbol.is_symbol() ? substitute(e, *symbol.atom(), value) : e; };
    return {cases, put(premise), put(claim), put(lemmas)};
  }
  Question given(Expr condition) const {
    Question narrowed = *this;
    narrowed.cases.push_back(condition);
    return narrowed;
  }

  /// Once the sign of a step is known, a product with it is monotone, which is all that most proofs need.
  Question signed_as(Expr step, int64_t sign) const {
    Question narrowed = given(gt(sign * step, 0));
    for_each_atom(premise, [&](const Atom& atom) {
      if (atom.kind != AtomKind::nonnegative || mentions(Expr(atom), step)) return;
      narrowed.lemmas = narrowed.lemmas && implies(Expr(atom), ge(atom.operands[0] * sign * step, 0));
    });
    return narrowed;
  }
};

class Implication {
 public:
  Implication(Prover& prover, const RuleInstance& instance,
              const std::function<void(std::span<const Expr>, Expr)>& sink)
      : prover_(prover), instance_(instance), sink_(sink) {}

  Verdict by_unit_axes(const Question& question, size_t axis) {
    if (axis == instance_.index().size() || !instance_.rule().most_axes)
      return by_signs(question, instance_.steps());
    const Expr extent = instance_.pattern().layout.extents[axis];
    if (!extent.is_symbol() || is_trivial(question)) return by_unit_axes(question, axis + 1);
    return all({question.with(extent, 1).with(instance_.index()[axis], 0), question.given(ne(extent, 1))},
               [&](const Question& narrowed) { return by_unit_axes(narrowed, axis + 1); });
  }

 private:
  static bool is_trivial(const Question& question) { return question.premise == 0 || question.claim == 1; }

  static Verdict all(const std::vector<Question>& questions,
                     const std::function<Verdict(const Question&)>& decide) {
    Verdict hardest{Verdict::proved, Rung::normal_form};
    for (const Question& question : questions) {
      const Verdict verdict = decide(question);
      if (verdict.kind != Verdict::proved) return verdict;
      hardest.rung = std::max(hardest.rung, verdict.rung);
    }
    return hardest;
  }

  Verdict by_signs(const Question& question, std::span<const Expr> steps) {
    if (is_trivial(question)) return {Verdict::proved, Rung::normal_form};
    if (steps.empty()) return decide(question);
    const Expr step = steps[0];
    const auto rest = [&](const Question& narrowed) { return by_signs(narrowed, steps.subspan(1)); };
    if (!mentions(question.premise, step) && !mentions(question.claim, step)) return rest(question);
    if (Scope(prover_).proves_quickly(implies(all_of(question.cases) && question.premise, question.claim)))
      return decide(question);
    return all({question.signed_as(step, 1), question.signed_as(step, -1), question.with(step, 0)}, rest);
  }

  Verdict decide(const Question& question) {
    std::vector<Expr> hypotheses = question.cases;
    hypotheses.insert(hypotheses.end(), {question.premise, question.lemmas});
    sink_(hypotheses, question.claim);
    Scope scope(prover_);
    for (const Expr condition : question.cases) scope.assume(condition);
    // Simplifying asks questions too, and may be all that the proof needs.
    const auto answers = prover_.answers;
    Verdict verdict = scope.decide(
        implies(scope.simplify(question.lemmas), scope.simplify(implies(question.premise, question.claim))));
    for (const Rung rung : {Rung::intervals, Rung::cases}) {
      const auto index = static_cast<size_t>(rung);
      if (prover_.answers[index] > answers[index]) verdict.rung = std::max(verdict.rung, rung);
    }
    return verdict;
  }

  Prover& prover_;
  const RuleInstance& instance_;
  const std::function<void(std::span<const Expr>, Expr)>& sink_;
};

}  // namespace

Verdict decide_implication(Prover& prover, const RuleInstance& instance, std::span<const Expr> premises,
                           Expr claim, const std::function<void(std::span<const Expr>, Expr)>& sink) {
  const Expr premise = claim == 0 ? all_of(premises) : bearing_on(claim, premises);
  return Implication(prover, instance, sink).by_unit_axes({{}, premise, claim}, 0);
}

}  // namespace shapewright
