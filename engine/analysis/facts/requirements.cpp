#include "engine/analysis/facts/requirements.h"

#include <algorithm>

#include "engine/analysis/facts/stored_origin.h"
#include "engine/analysis/names/spelling.h"
#include "solver/expr/evaluate.h"
#include "solver/expr/linear.h"
#include "solver/expr/quotient.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

/// A longer fact about an axis that has only a number tells a reader nothing, and the nodes still demand it.
constexpr uint32_t kLargestBetweenAxes = 8;

/// A size that the declared facts fix has left the input types.
std::unordered_set<const Atom*> symbols_of_inputs(const Model& model) {
  std::unordered_set<const Atom*> symbols;
  for (const Value* input : model.graph->inputs) {
    const Type& type = input->type.inner.empty() ? input->type : input->type.inner[0];
    for (const Expr dim : type.shape.value_or(Shape{}))
      symbols.insert(dim.symbols().begin(), dim.symbols().end());
  }
  return symbols;
}

bool has_only(Expr condition, const std::unordered_set<const Atom*>& symbols) {
  return std::ranges::all_of(condition.symbols(),
                             [&](const Atom* symbol) { return symbols.contains(symbol); });
}

std::vector<Fact> facts_about_inputs(const Analysis& analysis) {
  std::vector<Fact> facts;
  for (const Fact& fact : analysis.scope(*analysis.model().graph)->facts()) {
    if (analysis.symbols().only_inputs(fact.condition)) facts.push_back(fact);
  }
  return facts;
}

std::vector<Requirement> fewest(const Analysis& analysis, std::vector<Fact> facts) {
  // A fact is recorded only if it is news, so the later of two is never the weaker.
  std::ranges::reverse(facts);
  std::ranges::stable_sort(facts, {}, [&](const Fact& fact) {
    const auto bound = membership(fact.condition);
    return is_in_types(analysis.owner(fact)) ? 0 : bound && bound->unit.is_symbol() ? 1 : 2;
  });
  const auto named = symbols_of_inputs(analysis.model());
  Scope shown(analysis.prover());
  std::vector<Requirement> requirements;
  for (const Fact& fact : facts) {
    if (shown.proves_quickly(fact.condition)) continue;
    const Expr condition = shown.simplify(fact.condition);
    shown.assume(condition);
    if (has_only(condition, named) && !condition.is_constant() && !is_in_types(analysis.owner(fact)))
      requirements.push_back({condition, describe(analysis.owner(fact))});
  }
  std::erase_if(requirements,
                [&](const Requirement& requirement) { return is_superseded(requirement.condition, shown); });
  std::ranges::stable_sort(requirements, {}, [](const Requirement& requirement) {
    const std::string text = to_string(requirement.condition);
    return std::tuple(computed_divisors(requirement.condition).size(), requirement.condition.symbols().size(),
                      requirement.condition.symbols()[0]->name, text.find(">=") == std::string::npos, text);
  });
  return requirements;
}

bool has_names(const Analysis& analysis, Expr condition) {
  return std::ranges::any_of(condition.symbols(),
                             [&](const Atom* symbol) { return analysis.spelling().has_name(*symbol); });
}

std::string stem_of_axes(const Analysis& analysis, const Atom& symbol) {
  return identifier_stem(analysis.symbols().origin(symbol).value->name) + "_dim";
}

/// An axis that has taken the name of another will go by its number when the model is read again.
Expr as_read_again(const Analysis& analysis, Expr condition) {
  ExprPool& pool = analysis.model().pool;
  return substitute(condition, [&](const Atom& atom) -> std::optional<Expr> {
    if (!analysis.spelling().has_name(atom) || atom.name.starts_with(stem_of_axes(analysis, atom)))
      return std::nullopt;
    const std::string name =
        stem_of_axes(analysis, atom) + std::to_string(analysis.symbols().origin(atom).index);
    const auto known = pool.find_symbol(name);
    return known ? *known : pool.new_symbol(name, atom.range);
  });
}

bool is_between_axes(const Analysis& analysis, Expr fact) {
  const auto is_numbered = [&](const Atom* symbol) {
    return symbol->name.starts_with(stem_of_axes(analysis, *symbol));
  };
  return analysis.model().names_are_hints && fact.size() > kLargestBetweenAxes && fact.symbols().size() > 1 &&
         std::ranges::any_of(fact.symbols(), is_numbered);
}

/// A name in the metadata stands for the first axis that has it, so a fact goes in only if it is true of that
/// axis. One that is left out is no loss unless it is the user's word, as the nodes still demand it.
std::vector<Expr> conditions_to_store(const Analysis& analysis) {
  Scope& facts = *analysis.scope(*analysis.model().graph);
  std::vector<Expr> conditions;
  for (const Requirement& shown : shown_requirements(analysis)) {
    if (!analysis.spelling().has_hints() || facts.proves_quickly(shown.condition))
      conditions.push_back(shown.condition);
  }
  const auto named = symbols_of_inputs(analysis.model());
  for (const Fact& fact : facts_about_inputs(analysis)) {
    const FactOwner::Kind kind = analysis.owner(fact).kind;
    if ((kind != FactOwner::declared && kind != FactOwner::stored) || !has_names(analysis, fact.condition) ||
        !has_only(fact.condition, named))
      continue;
    const Expr renamed = analysis.spelling().renamed(fact.condition);
    if (renamed.is_constant() || !facts.proves_quickly(renamed))
      conditions.push_back(as_read_again(analysis, fact.condition));
  }
  return conditions;
}

std::string conjunction(const std::vector<Expr>& conditions) {
  std::string text;
  for (const Expr condition : conditions) {
    const bool bracket = condition.atom()->kind == AtomKind::any && conditions.size() > 1;
    text += std::string(text.empty() ? "" : " and ") + (bracket ? "(" : "") + to_string(condition) +
            (bracket ? ")" : "");
  }
  return text;
}

/// The stored facts that are the user's word, with each size named by its input and axis.
std::string assumed_by_axis(const Analysis& analysis) {
  ExprPool axes;
  const auto named = symbols_of_inputs(analysis.model());
  std::vector<Expr> conditions;
  for (const Fact& fact : facts_about_inputs(analysis)) {
    const bool is_stored =
        has_only(fact.condition, named) &&
        (!has_names(analysis, fact.condition) || analysis.spelling().renamed(fact.condition).is_constant());
    if (!is_stored || !analysis.owner(fact).is_assumed()) continue;
    // By way of text, since no expression may mix two pools.
    conditions.push_back(to_expr(parse_syntax(to_string(fact.condition)), [&](const Syntax& symbol) {
      const Atom& atom = **std::ranges::find(fact.condition.symbols(), symbol.text, &Atom::name);
      const SymbolOrigin& origin = analysis.symbols().origin(atom);
      const std::string name = axis_name(*origin.value, origin.index);
      const auto known = axes.find_symbol(name);
      return known ? *known : axes.new_symbol(name);
    }));
  }
  return conjunction(conditions);
}

}  // namespace

bool is_superseded(Expr fact, const Scope& facts) {
  const auto bound = membership(fact);
  if (!bound || !bound->inside || !bound->unit.is_symbol()) return false;
  const Interval known = facts.range(bound->unit);
  return bound->range.low != known.low && bound->range.high != known.high;
}

/// A fact between axes of one name is seldom shown, and many layers make many, so those are not thinned out.
std::vector<Requirement> exact_requirements(const Analysis& analysis) {
  std::vector<Fact> facts = facts_about_inputs(analysis);
  const auto between_axes = std::ranges::stable_partition(
      facts, [&](const Fact& fact) { return !has_names(analysis, fact.condition); });
  std::vector<Requirement> requirements = fewest(analysis, {facts.begin(), between_axes.begin()});
  for (const Fact& fact : between_axes)
    requirements.push_back({fact.condition, describe(analysis.owner(fact))});
  return requirements;
}

std::vector<Requirement> shown_requirements(const Analysis& analysis) {
  if (!analysis.model().names_are_hints) return analysis.model().requirements;
  std::vector<Fact> facts;
  std::unordered_set<Expr, ExprHash> seen;
  for (const Fact& fact : facts_about_inputs(analysis)) {
    const Expr named = analysis.spelling().renamed(fact.condition);
    const bool is_noise = analysis.owner(fact).kind == FactOwner::success && is_between_axes(analysis, named);
    if (!named.is_constant() && !is_noise && seen.insert(named).second) facts.push_back({named, fact.owner});
  }
  return fewest(analysis, std::move(facts));
}

std::string describe_need(const Analysis& analysis, Expr fact) {
  if (fact == 0) return "may refuse sizes in a way that is not followed";
  const Expr named = analysis.spelling().renamed(fact);
  if (named == 1) return "checks that axes of one name fit each other";
  if (is_between_axes(analysis, named)) return "checks that the inputs fit each other";
  return "needs " + to_string(spelled(fact));
}

void store_requirements(const Analysis& analysis) {
  const std::string text = conjunction(conditions_to_store(analysis));
  auto& metadata = analysis.model().metadata;
  std::erase_if(metadata,
                [](const auto& entry) { return entry.first == kRequiresKey || entry.first == kOriginKey; });
  if (text.empty()) return;
  metadata.emplace_back(kRequiresKey, text);
  const std::string assumed = assumed_by_axis(analysis);
  metadata.emplace_back(
      kOriginKey, fingerprint(analysis.model()) + fingerprint(text) + (assumed.empty() ? "" : " ") + assumed);
}

}  // namespace shapewright
