#include "engine/analysis/names/spelling.h"

#include <algorithm>

namespace shapewright {

void Spelling::add(Expr symbol, Expr name) {
  const std::lock_guard held(mutex_);
  names_.emplace(symbol.atom(), name);
}

void Spelling::use_facts(const Scope& facts) {
  const std::lock_guard held(mutex_);
  facts_ = &facts;
  named_facts_.reset();
  shown_.clear();
}

Expr Spelling::replace(Expr e) const try {
  if (std::ranges::none_of(e.symbols(), [&](const Atom* symbol) { return is_hinted(symbol); })) return e;
  return substitute(e, [&](const Atom& atom) {
    return is_hinted(&atom) ? std::optional(replace(names_.at(&atom))) : std::nullopt;
  });
} catch (const ExprOverflow&) {
  return e;
}

/// A fact between axes speaks against their names if, with them, it leaves only sizes of 0 and 1: a mask
/// called `past + 1` that must fit `past + seq`.
bool Spelling::speaks_against(Expr fact, Expr named) {
  Expr usual = 1;
  for (const Atom* symbol : fact.symbols()) {
    for (const Atom* shown : replace(Expr(*symbol)).symbols()) {
      const bool may_be_usual = fact.symbols().size() > 1 && facts_->range(Expr(*shown)).high >= 2;
      if (may_be_usual) usual = usual && ge(Expr(*shown), 2);
    }
  }
  return named_facts_->proves_quickly(!named) ||
         (named_facts_->proves_quickly(!(named && usual)) && !named_facts_->proves_quickly(!usual));
}

/// The last axis in `fact` without whose name all is well, or else the last that has a name.
const Atom& Spelling::to_blame(Expr fact) {
  std::vector<const Atom*> suspects;
  std::ranges::copy_if(fact.symbols(), std::back_inserter(suspects),
                       [&](const Atom* symbol) { return is_hinted(symbol); });
  const auto culprit = std::find_if(suspects.rbegin(), suspects.rend(), [&](const Atom* suspect) {
    is_dropped_.insert(suspect);
    const bool is_well = !speaks_against(fact, replace(fact));
    is_dropped_.erase(suspect);
    return is_well;
  });
  return culprit == suspects.rend() ? *suspects.back() : **culprit;
}

void Spelling::review() {
  if (named_facts_ || !has_hints()) return;
  dropped_.clear();
  is_dropped_.clear();
  prover_.z3_patience = 0;
  prover_.search_credit = Prover{}.search_credit;
  named_facts_.emplace(prover_);
  for (const Fact& fact : facts_ ? facts_->facts() : std::span<const Fact>{}) {
    if (!symbols_.only_inputs(fact.condition)) continue;
    Expr named = replace(fact.condition);
    while (named != 1 && named != fact.condition && speaks_against(fact.condition, named)) {
      const Atom& blamed = to_blame(fact.condition);
      dropped_.push_back({Expr(blamed), names_.at(&blamed), fact});
      is_dropped_.insert(&blamed);
      named = replace(fact.condition);
    }
    if (!named.is_constant()) named_facts_->assume(named);
  }
}

Expr Spelling::renamed(Expr e) {
  const std::lock_guard held(mutex_);
  review();
  return replace(e);
}

Expr Spelling::in_names(Expr e) {
  const std::lock_guard held(mutex_);
  if (!has_hints()) return e;
  if (const auto found = shown_.find(e); found != shown_.end()) return found->second;
  const Expr named = renamed(e);
  return shown_[e] = named != e && named.has_cases() ? named_facts_->simplify(named) : named;
}

Expr Spelling::names_hold(Expr e) {
  std::vector<Expr> equations;
  for (const Atom* symbol : e.symbols()) {
    const Expr axis(*symbol);
    if (symbols_.only_inputs(axis)) equations.push_back(eq(axis, renamed(axis)));
  }
  return all_of(equations);
}

std::vector<Expr> Spelling::for_each_axis(Expr condition) const {
  std::vector<Expr> all{condition};
  for (const Atom* symbol : condition.symbols()) {
    const auto others = namesakes_.find(symbol);
    if (others == namesakes_.end()) continue;
    for (const Expr axis : others->second) all.push_back(substitute(condition, *symbol, axis));
  }
  return all;
}

std::span<const Spelling::Dropped> Spelling::dropped() {
  const std::lock_guard held(mutex_);
  review();
  return dropped_;
}

}  // namespace shapewright
