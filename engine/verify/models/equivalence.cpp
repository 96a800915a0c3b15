#include "engine/verify/models/equivalence.h"

#include <fmt/core.h>

#include <algorithm>

namespace shapewright {
namespace {

using proof::Pair;

constexpr size_t kMostConditions = 3;
constexpr size_t kMostSuspects = 32;
constexpr int64_t kLargestBound = 4096;
constexpr size_t kMostAttempts = 6;
/// For all attempts together, as `Ledger` counts.
constexpr int64_t kEffort = 10'000'000;
constexpr int64_t kEffortPerNode = 500;

std::vector<Pair> paired(std::vector<Value*> first, std::vector<Value*> second, bool by_position,
                         const char* role) {
  std::vector<Pair> pairs;
  const bool is_input = role == std::string_view("input");
  const auto has_default = [&](const Value* value) { return is_input && value->initializer; };
  const auto by_default_last = [&](const Value* value) { return !has_default(value); };
  const bool are_as_many =
      std::ranges::count_if(first, by_default_last) == std::ranges::count_if(second, by_default_last);
  std::ranges::stable_partition(first, by_default_last);
  std::ranges::stable_partition(second, by_default_last);
  for (const Value* value : first) {
    const auto found = by_position && !has_default(value)
                           ? std::ranges::find_if(second, by_default_last)
                           : std::ranges::find(second, value->name, &Value::name);
    pairs.push_back({value, found == second.end() ? nullptr : *found});
    if (found != second.end()) second.erase(found);
  }
  for (const Value* value : second) pairs.push_back({nullptr, value});
  for (const auto& [a, b] : pairs) {
    if ((a && b) || has_default(a ? a : b)) continue;
    throw Error(fmt::format(
        "only the {} model has the {} '{}'{}", a ? "first" : "second", role, printable((a ? a : b)->name),
        by_position || !are_as_many ? "" : "; to pair them in order, give --by-position"));
  }
  return pairs;
}

/// A bound on its one symbol that is proved to imply `condition`, or else the condition itself.
Expr as_bound(Scope& facts, Expr condition) {
  if (condition.symbols().size() != 1) return condition;
  const Atom& symbol = *condition.symbols()[0];
  std::vector<int64_t> failing;
  Assignment sizes;
  for (int64_t size = 0; size <= kLargestBound; ++size) {
    sizes.set(symbol, size);
    if (facts.range(Expr(symbol)).contains(size) && evaluate(condition, sizes) == 0) failing.push_back(size);
  }
  if (failing.empty()) return condition;
  for (const Expr bound : {gt(Expr(symbol), failing.back()), lt(Expr(symbol), failing.front())}) {
    const bool is_true_of_some = facts.example(bound && ge(Expr(symbol), 2)).has_value();
    if (is_true_of_some && bound.size() < condition.size() && facts.proves(implies(bound, condition)))
      return bound;
  }
  return condition;
}

class Attempts {
 public:
  Attempts(Analysis& first, Analysis& second, const Interface& interface, const ProofOptions& options)
      : first_(first),
        second_(second),
        interface_(interface),
        options_(options),
        facts_(*first.scope(*first.model().graph)) {}

  Equivalence run() {
    Equivalence result = attempt(false, {});
    if (result.stuck && effort_ > 0 && !options_.exact) result = attempt(true, {});
    if (!result.stuck || effort_ <= 0) return result;
    // The claims that were not proved may be just the sizes at which the two agree.
    std::vector<Expr> supposed;
    std::vector<Expr> open = std::move(open_);
    for (size_t attempts = 0; !open.empty() && attempts < kMostAttempts && supposed.size() < kMostConditions;
         ++attempts) {
      supposed.push_back(open.back());
      open.pop_back();
      Equivalence next = attempt(!options_.exact, supposed);
      if (!next.stuck) {
        if (Equivalence exact = attempt(false, supposed); !exact.stuck) next = std::move(exact);
        std::ranges::copy(result.suspects, std::back_inserter(next.suspects));
        return next;
      }
      if (next.stuck->reason == result.stuck->reason && open_.empty()) {
        supposed.pop_back();
      } else {
        open = std::move(open_);
      }
    }
    return result;
  }

 private:
  bool is_of_inputs(Expr condition) const {
    return std::ranges::all_of(condition.symbols(), [&](const Atom* symbol) {
      const auto all = first_.symbols().all();
      const auto found = std::ranges::find(all, Expr(*symbol), &SymbolOrigin::symbol);
      return found != all.end() && !found->node && found->value && !found->value->region->parent;
    });
  }

  void pair_inputs(proof::Walk& walk) const {
    for (const auto& [a, b] : interface_.inputs) {
      if (!a || !b || a->constant || b->constant) {
        if ((a && !a->initializer) || (b && !b->initializer))
          throw proof::Stuck{
              fmt::format("input '{}' is a constant in one model", printable((a ? a : b)->name))};
        if (a) walk.fix_input(*a, false);
        if (b) walk.fix_input(*b, true);
        continue;
      }
      if (a->type.kind != b->type.kind || a->type.element != b->type.element ||
          (a->type.kind != TypeKind::tensor && a->annotation != b->annotation))
        throw proof::Stuck{
            fmt::format("input '{}' has another type in the second model", printable(a->name))};
      if (a->initializer && !(b->initializer && proof::have_same_bytes(*a->initializer, *b->initializer)))
        throw proof::Stuck{
            fmt::format("input '{}' has another default in the second model", printable(a->name))};
      walk.pair_inputs(*a, *b);
    }
  }

  Equivalence attempt(bool is_over_reals, const std::vector<Expr>& supposed) {
    first_.prover().z3_patience = Prover{}.z3_patience;
    first_.prover().search_credit = Prover{}.search_credit;
    Scope scope = facts_.nested();
    for (const Expr condition : supposed) scope.assume(condition);
    proof::Ledger ledger(scope, first_.prover(), effort_, options_.records);
    proof::Walk walk(first_, second_, ledger, is_over_reals);
    Equivalence result{.stuck = {}, .rounds = is_over_reals, .conditions = supposed};
    try {
      pair_inputs(walk);
      for (const Expr demand :
           walk.compare(*first_.model().graph, *second_.model().graph, interface_.outputs)) {
        if (!is_of_inputs(demand))
          throw proof::Stuck{"the second model needs " + to_string(demand) + ", and the first may not"};
        if (std::ranges::count(result.conditions, demand) == 0) result.conditions.push_back(demand);
      }
      if (!second_.unlearned().empty())
        throw proof::Stuck{describe(*second_.unlearned()[0].node) + " of the second model may fail"};
      if (result.conditions.empty()) result.only_second = only_second(walk);
    } catch (const proof::Stuck& stuck) {
      result.stuck = stuck;
    } catch (const proof::Exhausted&) {
      result.stuck = {"the sizes are too intricate to follow any further"};
    } catch (const ExprOverflow&) {
      result.stuck = {"a size leaves the range of int64"};
    }
    result.obligations = std::move(ledger.obligations);
    for (const Expr condition : result.conditions) result.suspects.push_back(!condition);
    for (const Expr condition : walk.new_conditions()) {
      if (result.suspects.size() < kMostSuspects)
        result.suspects.insert(result.suspects.end(), {condition, !condition});
    }
    open_.clear();
    for (const auto& [premises, claim] : walk.doubts()) {
      result.suspects.push_back(premises && !claim);
      // Equal only where a size is small is no news.
      const auto holds_for_large = [&, claim = claim] {
        Expr large = claim;
        for (const Atom* symbol : claim.symbols()) large = large && ge(Expr(*symbol), 2);
        return scope.example(large).has_value();
      };
      if (!claim.is_constant() && is_of_inputs(claim) && std::ranges::count(open_, claim) == 0 &&
          holds_for_large())
        open_.push_back(claim);
    }
    return result;
  }

  /// Whether the second model demands one size of that axis. Its facts cannot show that, as the proof gives
  /// its symbols the first model's sizes.
  bool is_settled_in_second(const SymbolOrigin& axis) const {
    for (const auto& [a, b] : interface_.inputs) {
      if (a != axis.value || !b || !b->type.shape || axis.index >= b->type.shape->size()) continue;
      const Expr size = second_.scope(*second_.model().graph)->simplify((*b->type.shape)[axis.index]);
      const SymbolOrigin* own = size.is_symbol() ? &second_.symbols().origin(*size.atom()) : nullptr;
      return !own || own->value != b || own->index != axis.index;
    }
    return false;
  }

  std::vector<Expr> only_second(proof::Walk& walk) const {
    std::vector<Expr> found;
    Prover prover;
    Scope unbound(prover);
    for (const Fact& fact : facts_.facts()) {
      if (first_.owner(fact).kind != FactOwner::success) unbound.assume(fact.condition);
    }
    for (const Expr demand : walk.demands_of_second(*second_.model().graph)) unbound.assume(demand);
    for (const SymbolOrigin& origin : first_.symbols().all()) {
      if (origin.kind == SymbolKind::input && is_settled_in_second(origin))
        unbound.assume(eq(origin.symbol, facts_.simplify(origin.symbol)));
    }
    for (const Fact& fact : facts_.facts()) {
      if (first_.owner(fact).kind != FactOwner::success || !is_of_inputs(fact.condition) ||
          first_.symbols().mentions(fact.condition, SymbolKind::element))
        continue;
      if (!unbound.proves_quickly(fact.condition) && unbound.example(!fact.condition))
        found.push_back(!fact.condition);
      unbound.assume(fact.condition);  // later facts are stated under it
    }
    return found;
  }

  Analysis& first_;
  Analysis& second_;
  const Interface& interface_;
  const ProofOptions& options_;
  Scope& facts_;
  int64_t effort_ =
      kEffort + kEffortPerNode * static_cast<int64_t>(first_.model().node_ids() + second_.model().node_ids());
  std::vector<Expr> open_;  // the claims about the inputs' sizes that the last attempt lacked
};

}  // namespace

Interface pair_interfaces(const Model& first, const Model& second, bool by_position) {
  return {paired(first.graph->inputs, second.graph->inputs, by_position, "input"),
          paired(first.graph->outputs(), second.graph->outputs(), by_position, "output")};
}

Equivalence prove_equivalent(Analysis& first, Analysis& second, const Interface& interface,
                             const ProofOptions& options) {
  Equivalence result = Attempts(first, second, interface, options).run();
  for (Expr& condition : result.conditions)
    condition = as_bound(*first.scope(*first.model().graph), condition);
  return result;
}

}  // namespace shapewright
