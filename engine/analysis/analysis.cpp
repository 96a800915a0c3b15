// The passes over the model, and the facts that come out of them.
#include "engine/analysis/analysis.h"

#include <algorithm>

#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/facts/requirements.h"
#include "engine/analysis/facts/unknown_demands.h"
#include "engine/analysis/names/spelling.h"
#include "engine/ir/checkpoint.h"
#include "engine/ir/inline.h"
#include "engine/ir/order.h"
#include "engine/ops/op.h"
#include "engine/ops/opaque.h"
#include "solver/expr/linear.h"

namespace shapewright {
namespace {

bool is_the_users_word(const FactOwner& owner) {
  return owner.kind == FactOwner::declared || is_in_types(owner);
}

/// With the budget that the original had, nodes that are as they were come to the same facts in the same
/// words.
void renew_budget(Prover& prover) {
  const Prover unused;
  prover.z3_patience = unused.z3_patience;
  prover.tidying_credit = unused.tidying_credit;
  prover.search_credit = unused.search_credit;
}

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
    : model_(model),
      progress_(options.progress),
      symbols_(model.pool),
      spelling_(std::make_shared<Spelling>(symbols_)) {
  check_call_expansion(model);
  mark_opaque(model);
  region_scopes_[model.graph] = &scopes_.emplace_back(prover_);
  InputDeclarations(*this, options).declare();
  learns_only_plain_facts_ = options.only_plain_facts && model.names_are_hints;
  mark_dead_nodes(*model.graph);
  after_inputs_ = symbols_.mark();
  try {
    varying_axes_.resize(model.value_ids());
    notes_varying_axes_ = true;
    infer_graph();
    notes_varying_axes_ = false;
    if (would_gain_from_second_pass()) start_over();
  } catch (const NeverRuns&) {
    if (std::ranges::none_of(
            owners_, [](const FactOwner& given) { return given.kind == FactOwner::stored && !given.node; }))
      throw;
    infer_from([&](const Fact& fact) { return is_the_users_word(owner(fact)); });
    warnings_.emplace_back("the facts in the metadata are left out, since the graph cannot run under them");
  }
  std::ranges::copy_if(scope(*model.graph)->facts(), std::back_inserter(stored_facts_),
                       [&](const Fact& fact) {
                         return owner(fact).kind == FactOwner::stored && !has_fresh_symbol(fact.condition);
                       });
  restate();
  model_.pool.speller = spelling_;
}

void Analysis::infer_from(const std::function<bool(const Fact&)>& stays) {
  open_conditions_.clear();
  facts_at_first_gap_.reset();
  notes_varying_axes_ = true;
  start_over(stays);
  notes_varying_axes_ = false;
  if (would_gain_from_second_pass()) start_over();
}

void Analysis::infer_demands() {
  dead_.clear();
  mark_dead_nodes(*model_.graph);
  infers_demands_ = true;
  demanded_.clear();
  renew_budget(prover_);
  varying_axes_.assign(model_.value_ids(), 0);
  const auto stays = [&](const Fact& fact) { return is_beyond_demands(fact); };
  try {
    infer_from(stays);
  } catch (const NeverRuns&) {
    // The unused nodes refuse every run that the others take. They cannot teach, so they stay.
    infers_demands_ = false;
    demanded_.clear();
    infer_from(stays);
    for (const Node* node : dead_nodes(model_, *model_.graph))
      unlearned_.push_back({node, 0, scope(*node->region)});
  }
  restate();
  renew_budget(prover_);
}

void Analysis::learn_all_facts() {
  learns_only_plain_facts_ = false;
  if (unlearned_.empty()) return;
  renew_budget(prover_);
  infer_from(nullptr);
  restate();
}

/// Whether a fact holds whatever the nodes demand. A limit that may not is set aside, to be recalled.
bool Analysis::is_beyond_demands(const Fact& fact) {
  if (owner(fact).kind != FactOwner::limit) return is_the_users_word(owner(fact));
  // Any other limit was simplified under the facts, and so may say what only they should.
  const auto bound = membership(fact.condition);
  const bool is_ceiling = bound && bound->inside && bound->unit.is_symbol() && bound->range.low <= 0;
  if (!is_ceiling && std::ranges::count(stored_facts_, fact.condition, &Fact::condition) == 0)
    stored_facts_.push_back(fact);
  return is_ceiling;
}

void Analysis::recall_stored_facts() {
  Scope& facts = *scope(*model_.graph);
  const size_t known = facts.facts().size();
  for (const Fact& fact : stored_facts_) facts.assume(fact.condition, fact.owner);
  if (facts.facts().size() > known) infer_again();
}

void Analysis::credit_facts(const std::function<const std::string*(Expr)>& origin_of) {
  for (const Fact& fact : scope(*model_.graph)->facts()) {
    if (const std::string* origin = origin_of(fact.condition)) owners_[fact.owner].text = *origin;
  }
  model_.requirements = exact_requirements(*this);
}

/// Scopes need no copy: a rewrite makes new ones, and adds to the old only what is true of the original.
std::function<void()> Analysis::checkpoint() {
  const auto state = [this] {
    return std::tie(region_scopes_, believed_names_, abbreviations_, lost_, dead_, stops_, open_conditions_,
                    infers_demands_, varying_axes_, notes_varying_axes_, stored_facts_, unlearned_, twins_,
                    instantiated_nodes_, learns_only_plain_facts_, prover_.z3_patience,
                    prover_.tidying_credit, prover_.search_credit);
  };
  const auto saved = std::apply([](const auto&... parts) { return std::tuple(parts...); }, state());
  return [this, state, saved, graph = Checkpoint(model_)] {
    graph.restore();
    state() = saved;
    spelling_->use_facts(*scope(*model_.graph));
  };
}

void Analysis::infer_again() {
  dead_.clear();
  mark_dead_nodes(*model_.graph);
  start_over();
  restate();
}

void Analysis::infer_edited() {
  dead_.clear();
  mark_dead_nodes(*model_.graph);
  infers_demands_ = false;
  renew_budget(prover_);
  varying_axes_.assign(model_.value_ids(), 0);
  std::erase_if(stored_facts_, [&](const Fact& fact) { return !owner(fact).is_assumed(); });
  infer_from([&](const Fact& fact) { return owner(fact).is_assumed() || is_in_types(owner(fact)); });
  restate();
}

/// Facts about the inputs stay. All other symbols are made anew, and what is known of them is learned anew.
void Analysis::start_over(const std::function<bool(const Fact&)>& stays) {
  const Scope& first = *scope(*model_.graph);
  Scope& second = scopes_.emplace_back(prover_);
  for (const Fact& fact : first.facts()) {
    if (!has_fresh_symbol(fact.condition) && (!stays || stays(fact)))
      second.assume(fact.condition, fact.owner);
  }
  region_scopes_ = {{model_.graph, &second}};
  symbols_.release_names_since(after_inputs_);
  stops_.clear();
  unlearned_.clear();
  believed_names_.clear();
  abbreviations_.clear();
  instantiated_nodes_ = 0;
  infer_graph();
}

void Analysis::restate() {
  settle(*model_.graph, nullptr);
  spelling_->use_facts(*scope(*model_.graph));
  model_.requirements = exact_requirements(*this);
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
    // A size from data that a later check fixes must still be read, or nothing would be left to check.
    const bool reads_data_size =
        own && node->outputs.size() == 1 && node->outputs[0] && node->outputs[0]->contents &&
        has_trait(*node, Trait::reads_only_shape) &&
        std::ranges::any_of(*node->outputs[0]->contents, [&](const Element& element) {
          return symbols_.mentions(element.numerator, SymbolKind::data) &&
                 symbols_.only_inputs(own->simplify(element.numerator));
        });
    if (reads_data_size) continue;
    for (Value* output : node->outputs) settle_value(output, own);
    for (Region* inner : node->regions()) settle(*inner, own);
  }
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
  fact_owner.stated =
      fact_owner.kind == FactOwner::success ? enforced_part(*fact_owner.node, condition) : condition;
  owners_.push_back(std::move(fact_owner));
  if (scope.assume(condition, static_cast<uint32_t>(owners_.size() - 1))) return std::nullopt;
  std::string lines;
  for (const Fact& fact : scope.conflict(condition)) {
    lines += "\n  given " + to_string(fact.condition) + ", from " + describe(owner(fact));
  }
  return lines;
}

}  // namespace shapewright
