#include "solver/prover/scope.h"

#include <algorithm>
#include <utility>

#include "solver/expr/quotient.h"
#include "solver/prover/case_search.h"

namespace shapewright {
namespace {

constexpr int kQuickSteps = 80;
constexpr int kFullSteps = 400;
constexpr int64_t kEarnedByAQuestion = 500;
/// A search that costs no more and finds the answer is not charged, or a long graph would run into debt.
constexpr int64_t kFreeSearch = 20'000;
constexpr int kPartsPerStep = 2;  // halving a range is cheaper than a step of the case search

Outcome search(Expr goal, const FactSet& facts, const Assignment& base, int steps, int64_t& credit) {
  const bool range_first = goal.symbols().size() == 1 && !computed_divisors(goal).empty();
  const int64_t before = credit;
  Outcome outcome = range_first ? search_range(goal, facts, base, kPartsPerStep * steps) : Outcome{};
  if (outcome.kind == Outcome::unknown) outcome = search_cases(goal, facts, base, steps, credit);
  if (outcome.kind == Outcome::unknown && !range_first)
    outcome = search_range(goal, facts, base, kPartsPerStep * steps);
  if (outcome.kind != Outcome::unknown && before - credit <= kFreeSearch) credit = before;
  return outcome;
}

/// The last tries before Z3, which takes longer to start than a small model to optimize. `conditions` are the
/// goal and the facts that it reaches.
Outcome search_with_facts(std::span<const Expr> conditions, const FactSet& facts, const Assignment& base,
                          int64_t& credit) try {
  if (Outcome least = search_least_sizes(conditions, facts); least.kind == Outcome::possible) return least;
  // The case search may lose itself in products before it sees that the goal decides a case of some fact.
  const Expr goal = conditions[0];
  if (!goal.atom() || goal.atom()->kind != AtomKind::all) return {};
  Expr sharper = goal;
  for (const Expr fact : conditions.subspan(1)) {
    Expr decided = fact;
    for (const Expr part : goal.atom()->operands) decided = substitute(decided, *part.atom(), 1);
    if (decided != fact) sharper = sharper && decided;
  }
  const bool is_refuted =
      sharper != goal && search_cases(sharper, facts, base, kQuickSteps, credit).kind == Outcome::impossible;
  return {is_refuted ? Outcome::impossible : Outcome::unknown};
} catch (const ExprOverflow&) {
  return {};
}

}  // namespace

const char* to_string(Rung rung) {
  constexpr std::array<const char*, kRungs> kNames{"normal form", "intervals", "cache",     "samples",
                                                   "case search", "Z3",        "unanswered"};
  return kNames[static_cast<size_t>(rung)];
}

Scope Scope::nested() const {
  Scope inner(*prover_);
  inner.facts_ = facts_;
  inner.samples_ = samples_;
  inner.definitions_ = definitions_;
  inner.equations_ = equations_;
  inner.outer_facts_ = facts().size();
  inner.inherited_.assign(facts().size(), true);
  return inner;
}

Scope Scope::nested(std::vector<const Atom*> symbols) const {
  Scope inner(*prover_);
  // They hold together here, so a part of them is no contradiction.
  for (const uint32_t index : facts_.reached_by(symbols)) inner.record(facts()[index]);
  inner.inherited_.assign(inner.facts().size(), true);
  inner.subjects_ = std::move(symbols);
  return inner;
}

bool Scope::catch_up(const Scope& outer) {
  const auto inherit = [&](const Fact& fact) {
    const size_t before = facts().size();
    if (!assume(fact.condition, fact.owner)) return false;
    std::fill(inherited_.begin() + static_cast<ptrdiff_t>(before), inherited_.end(), true);
    return true;
  };
  if (subjects_) {
    return std::ranges::all_of(outer.facts_.reached_by(*subjects_),
                               [&](uint32_t index) { return inherit(outer.facts()[index]); });
  }
  for (; outer_facts_ < outer.facts().size(); ++outer_facts_) {
    if (!inherit(outer.facts()[outer_facts_])) return false;
  }
  return true;
}

std::vector<Fact> Scope::own_facts() const {
  std::vector<Fact> own;
  for (size_t index = 0; index < facts().size(); ++index) {
    if (!inherited_[index]) own.push_back(facts()[index]);
  }
  return own;
}

Outcome Scope::solve(Expr goal, Effort effort, Rung& rung) {
  samples_.cover(goal);
  const Assignment& base = samples_.base();
  rung = Rung::cases;
  Outcome outcome =
      search(goal, facts_, base, effort == Effort::quick ? kQuickSteps : kFullSteps, prover_->search_credit);
  if (outcome.kind == Outcome::unknown && effort == Effort::full && prover_->z3_patience > 0 &&
      prover_->search_credit >= 0) {
    std::vector<Expr> conditions{goal};
    for (const uint32_t index : facts_.reached_by(goal)) conditions.push_back(facts()[index].condition);
    outcome = search_with_facts(conditions, facts_, base, prover_->search_credit);
    if (outcome.kind == Outcome::unknown) rung = Rung::z3;
    if (rung == Rung::z3) outcome = prover_->z3.solve(conditions, prover_->z3_effort);
    if (outcome.kind == Outcome::unknown) --prover_->z3_patience;
  }
  if (outcome.kind == Outcome::unknown) rung = Rung::none;
  if (outcome.kind != Outcome::possible) return outcome;
  Assignment sample = base;
  for (const auto& [symbol, value] : outcome.witness.entries()) sample.set(*symbol, value);
  // With no sample to start from, facts that the goal does not reach may still be broken.
  const auto holds = [&](const Fact& fact) { return evaluate(fact.condition, sample) == 1; };
  if (!samples_.all().empty() || std::ranges::all_of(facts(), holds)) samples_.add(std::move(sample));
  return outcome;
}

Verdict Scope::climb(Expr claim, Effort effort) {
  if (claim.is_constant()) return {claim == 0 ? Verdict::refuted : Verdict::proved, Rung::normal_form};
  if (const Interval truth = facts_.range(claim); truth.is_point()) {
    return {truth.low == 0 ? Verdict::refuted : Verdict::proved, Rung::intervals};
  }
  if (const auto found = answers_.find(claim); found != answers_.end()) {
    const Answer& answer = found->second;
    const bool may_do_better = answer.verdict.kind == Verdict::unknown && answer.effort < effort;
    if (answer.verdict.kind == Verdict::proved || (answer.facts == facts().size() && !may_do_better)) {
      return {answer.verdict.kind, Rung::cache};
    }
  }
  Verdict verdict{Verdict::refuted, Rung::samples};
  if (!samples_.find(claim, false)) {
    const Outcome::Kind kind = solve(!claim, effort, verdict.rung).kind;
    if (kind != Outcome::possible)
      verdict.kind = kind == Outcome::impossible ? Verdict::proved : Verdict::unknown;
  }
  answers_.insert_or_assign(claim, Answer{verdict, facts().size(), effort});
  return verdict;
}

Verdict Scope::decide(Expr claim, Effort effort) {
  const Verdict verdict = climb(claim.is_condition() ? claim : ne(claim, 0), effort);
  prover_->search_credit += kEarnedByAQuestion;
  ++prover_->answers[static_cast<size_t>(verdict.rung)];
  return verdict;
}

std::optional<Assignment> Scope::example(Expr condition, Effort effort, Expr also) {
  samples_.cover(also);
  Rung rung = Rung::none;
  const Outcome outcome = solve(condition, effort, rung);
  const Assignment* found =
      outcome.kind == Outcome::possible ? &outcome.witness : samples_.find(condition, true);
  if (!found) return std::nullopt;
  Assignment sizes;
  for (const Expr e : {condition, also}) {
    fill_in(sizes, e, *found);
    fill_in(sizes, e, samples_.base());
  }
  return sizes;
}

std::span<const Assignment> Scope::samples(Expr e) {
  samples_.cover(e);
  return samples_.all();
}

std::vector<Fact> Scope::conflict(Expr condition) const {
  std::vector<Fact> core;
  for (const uint32_t index : facts_.reached_by(condition)) core.push_back(facts()[index]);
  for (size_t dropped = core.size(); dropped-- > 0;) {
    Scope rest(*prover_);
    for (size_t index = 0; index < core.size(); ++index) {
      if (index != dropped) rest.record(core[index]);
    }
    if (rest.proves(!condition)) core.erase(core.begin() + static_cast<ptrdiff_t>(dropped));
  }
  return core;
}

}  // namespace shapewright
