// The passes over the model, and the facts that come out of them.
#include "engine/analysis/analysis.h"

#include <algorithm>

#include "engine/analysis/inputs.h"
#include "engine/ir/inline.h"
#include "engine/ir/order.h"
#include "solver/expr/linear.h"
#include "solver/expr/quotient.h"

namespace shapewright {
namespace {

void simplify_type(Type& type, Scope& scope) {
  if (type.shape) {
    for (Expr& dim : *type.shape) dim = scope.simplify(dim);
  }
  if (type.length) type.length = scope.simplify(*type.length);
  for (Type& inner : type.inner) simplify_type(inner, scope);
  if (!type.members) return;
  for (Type& member : *type.members) simplify_type(member, scope);
}

void settle_value(Value* value, Scope* scope) {
  if (!value || value->constant) return;
  if (!scope) {
    value->type = {};
    value->contents.reset();
    return;
  }
  simplify_type(value->type, *scope);
  if (!value->contents) return;
  for (Element& element : *value->contents) element.numerator = scope->simplify(element.numerator);
}

void add_symbols(const Type& type, std::vector<const Atom*>& symbols) {
  const auto add = [&](Expr e) { symbols.insert(symbols.end(), e.symbols().begin(), e.symbols().end()); };
  if (type.shape) std::ranges::for_each(*type.shape, add);
  if (type.length) add(*type.length);
  for (const Type& inner : type.inner) add_symbols(inner, symbols);
  if (!type.members) return;
  for (const Type& member : *type.members) add_symbols(member, symbols);
}

/// Those of the values that `holder`, or anything in its regions, reads.
std::vector<const Atom*> symbols_read_by(const Node& holder) {
  std::vector<const Atom*> symbols;
  const auto add_inputs = [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input) add_symbols(input->type, symbols);
      if (!input || !input->contents) continue;
      for (const Element& element : *input->contents)
        std::ranges::copy(element.numerator.symbols(), std::back_inserter(symbols));
    }
  };
  const auto add_with_exits = [&](const Node& node) {
    add_inputs(node);
    for (const Region* inner : node.regions()) add_inputs(*inner->exit);
  };
  add_with_exits(holder);
  for (const Region* region : holder.regions()) for_each_node(*region, add_with_exits);
  std::ranges::sort(symbols, {}, &Atom::id);
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

}  // namespace

std::string describe(const FactOwner& owner) {
  return (owner.kind == FactOwner::limit ? "float precision at " : "") + owner.text;
}

Analysis::Analysis(Model& model, const AnalysisOptions& options)
    : model_(model), progress_(options.progress), symbols_(model.pool) {
  check_call_expansion(model);
  region_scopes_[model.graph] = &scopes_.emplace_back(prover_);
  InputDeclarations(*this, options).declare();
  mark_dead_nodes(*model.graph);
  after_inputs_ = symbols_.mark();
  infer_graph();
  if (would_gain_from_second_pass()) start_over();
  restate();
}

void Analysis::infer_again() {
  dead_.clear();
  mark_dead_nodes(*model_.graph);
  start_over();
  restate();
}

/// Facts about the inputs stay. All other symbols are made anew, and what is known of them is learned anew.
void Analysis::start_over() {
  const Scope& first = *scope(*model_.graph);
  Scope& second = scopes_.emplace_back(prover_);
  for (const Fact& fact : first.facts()) {
    if (!symbols_.mentions_since(fact.condition, after_inputs_)) second.assume(fact.condition, fact.owner);
  }
  region_scopes_ = {{model_.graph, &second}};
  symbols_.release_names_since(after_inputs_);
  stops_.clear();
  believed_names_.clear();
  abbreviations_.clear();
  instantiated_nodes_ = 0;
  infer_graph();
}

void Analysis::restate() {
  settle(*model_.graph, nullptr);
  collect_requirements();
}

void Analysis::absorb_facts(const Region& branch) {
  Scope& outer = *scope(*branch.parent->region);
  if (scope(branch) == &outer) return;
  for (const Fact& fact : scope(branch)->own_facts()) outer.assume(fact.condition, fact.owner);
}

void Analysis::infer_graph() {
  top_nodes_done_ = 0;
  infer_region(*model_.graph, {scope(*model_.graph), model_.opsets, true, 0});
}

void Analysis::note_gap() {
  if (!facts_at_first_gap_) facts_at_first_gap_ = scope(*model_.graph)->facts().size();
}

/// A fact holds for the whole run, so one that a late node teaches may settle an early node's question.
bool Analysis::would_gain_from_second_pass() {
  Scope& facts = *scope(*model_.graph);
  const auto later = facts.facts().subspan(facts_at_first_gap_.value_or(facts.facts().size()));
  return std::ranges::any_of(later, [&](const Fact& fact) { return symbols_.only_inputs(fact.condition); }) ||
         std::ranges::any_of(open_conditions_, [&](Expr condition) {
           return symbols_.only_inputs(condition) && facts.simplify(condition).is_constant();
         });
}

void Analysis::mark_dead_nodes(const Region& region) {
  dead_.resize(model_.node_ids());
  for (const Node* node : dead_nodes(model_, region)) dead_[node->id] = true;
}

/// Restates all types under the final facts, and clears those of regions that never run.
void Analysis::settle(Region& region, Scope* outer) {
  Scope* own = scope(region);
  if (region.parent) {
    if (!outer || (own && own != outer && !own->catch_up(*outer))) own = nullptr;
    region_scopes_[&region] = own;
    for (Value* input : region.inputs) settle_value(input, own);
  }
  for (Node* node : region.nodes) {
    for (Value* output : node->outputs) settle_value(output, own);
    for (Region* inner : node->regions()) settle(*inner, own);
  }
}

/// The facts about the inputs' sizes, without those that others imply.
void Analysis::collect_requirements() {
  std::vector<Fact> facts;
  for (const Fact& fact : scope(*model_.graph)->facts()) {
    if (symbols_.only_inputs(fact.condition)) facts.push_back(fact);
  }
  const auto is_in_types = [&](const Fact& fact) {
    return owner(fact).kind == FactOwner::definition && !owner(fact).node;
  };
  // A fact is recorded only if it is news, so the later of two is never the weaker.
  std::ranges::reverse(facts);
  std::ranges::stable_sort(facts, {}, [&](const Fact& fact) {
    const auto bound = membership(fact.condition);
    return is_in_types(fact) ? 0 : bound && bound->unit.is_symbol() ? 1 : 2;
  });
  std::vector<const Atom*> named;  // a size that the declared facts fix has left the input types
  for (const Value* input : model_.graph->inputs) {
    for (const Expr dim :
         (input->type.inner.empty() ? input->type : input->type.inner[0]).shape.value_or(Shape{})) {
      named.insert(named.end(), dim.symbols().begin(), dim.symbols().end());
    }
  }
  std::ranges::sort(named, {}, &Atom::id);
  Scope shown(prover_);
  model_.requirements.clear();
  for (const Fact& fact : facts) {
    if (shown.proves_quickly(fact.condition)) continue;
    const Expr condition = shown.simplify(fact.condition);
    shown.assume(condition);
    const bool checkable = std::ranges::all_of(condition.symbols(), [&](const Atom* symbol) {
      return std::ranges::binary_search(named, symbol->id, {}, &Atom::id);
    });
    if (checkable && !condition.is_constant() && !is_in_types(fact))
      model_.requirements.push_back({condition, describe(owner(fact))});
  }
  std::ranges::stable_sort(model_.requirements, {}, [](const Requirement& requirement) {
    const std::string text = to_string(requirement.condition);
    return std::tuple(computed_divisors(requirement.condition).size(), requirement.condition.symbols().size(),
                      requirement.condition.symbols()[0]->name, text.find(">=") == std::string::npos, text);
  });
}

Scope* Analysis::scope(const Region& region) const {
  const auto found = region_scopes_.find(&region);
  return found == region_scopes_.end() ? nullptr : found->second;
}

Scope& Analysis::nest(const Scope& outer, const Node* holder) {
  constexpr size_t kMostCopiedSymbols = 256;
  const bool is_partial = holder && symbols_.all().size() > kMostCopiedSymbols;
  return scopes_.emplace_back(is_partial ? outer.nested(symbols_read_by(*holder)) : outer.nested());
}

std::optional<std::string> Analysis::assume(Scope& scope, Expr condition, FactOwner fact_owner) {
  if (scope.proves_quickly(condition)) return std::nullopt;
  if (fact_owner.node) fact_owner.text = describe(*fact_owner.node);  // before a rewrite changes its op
  owners_.push_back(std::move(fact_owner));
  if (scope.assume(condition, static_cast<uint32_t>(owners_.size() - 1))) return std::nullopt;
  std::string lines;
  for (const Fact& fact : scope.conflict(condition)) {
    lines += "\n  given " + to_string(fact.condition) + ", from " + describe(owner(fact));
  }
  return lines;
}

}  // namespace shapewright
