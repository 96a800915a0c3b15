#include "engine/rewrite/demands.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "engine/analysis/facts/index_window.h"
#include "engine/analysis/facts/unknown_demands.h"
#include "engine/analysis/regions/loop_refusals.h"
#include "engine/ops/nn/unrolled.h"

namespace shapewright {
namespace {

/// How far back from a check nodes stay too, at each level from the first on. Those that compute sizes do not
/// count, and those with a known result are folded, but for the last level. There the check reads what it
/// read in the original, so it fails as it did, whether or not that can be proved.
constexpr int kEverything = INT32_MAX;
constexpr std::array<int, 5> kDepths{0, 2, 8, kEverything - 1, kEverything};
/// From this attempt on a demand goes straight to the last level, and a few later all do.
constexpr size_t kPatientAttempts = 8;
constexpr size_t kMostAttempts = 12;

/// The node around this one. That of a function's instance is gone after inference, but its outputs still
/// know.
const Node* holder_of(const Node& node) {
  const auto output = std::ranges::find_if(node.outputs, [](const Value* value) { return value != nullptr; });
  return node.region                    ? node.region->parent
         : output == node.outputs.end() ? nullptr
                                        : (*output)->region->parent;
}

/// Adds `node`, or the call that it was a part of, and the nodes around it.
void add_standing(const Node* node, std::vector<Node*>& nodes) {
  for (; node; node = holder_of(*node)) {
    if (node->region) nodes.push_back(*node->position);
  }
}

/// Calls `visit` on the nodes of its regions, and on the producers of all that it and they read.
template <class Visit>
void for_each_source(const Node& node, const Visit& visit) {
  const auto read = [&](const Node& reader) {
    for (const Value* input : reader.inputs) {
      // An input of a loop's body comes from the loop.
      if (Node* source = !input ? nullptr : input->producer ? input->producer : input->region->parent)
        visit(*source);
    }
  };
  read(node);
  for (const Region* inner : node.regions()) {
    for (Node* held : inner->nodes) visit(*held);
    read(*inner->exit);
  }
}

const Contents* contents_made_by(const Node& node) {
  const Value* output = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
  return output && output->contents ? &*output->contents : nullptr;
}

/// That some output of the graph has an element.
Expr gives_values(const Region& graph) try {
  Expr any = 0;
  for (const Value* output : graph.outputs()) {
    if (output->type.kind != TypeKind::tensor || !output->type.shape) return 1;
    Expr all = 1;
    for (const Expr dim : *output->type.shape) all = all && gt(dim, 0);
    any = any || all;
  }
  return any;
} catch (const ExprOverflow&) {
  return 1;
}

/// Of a recurrent layer in which only the batch varies, ONNX Runtime demands no more than its definition
/// does, but for a batch of 0. That may be lost where it leaves the graph with no values to give.
bool is_stated_recurrence(const Node& node, const Region& graph, Scope& scope) {
  const auto is_fixed = [](const Value* value) {
    return value && value->type.shape && constants_of(*value->type.shape);
  };
  if (!is_recurrent(node) || !node.input(0) || node.input(4) || node.find_attribute("layout") ||
      !is_fixed(node.input(1)) || !is_fixed(node.input(2)))
    return false;
  const Shape shape = node.inputs[0]->type.shape.value_or(Shape{});
  return shape.size() == 3 && shape[0].is_constant() && shape[2].is_constant() &&
         scope.proves(implies(gives_values(graph), gt(shape[1], 0)));
}

/// `condition` in the symbols that the same tensors have in the result, if they all have one.
std::optional<Expr> in_result(Expr condition, const Analysis& result) try {
  bool is_whole = true;
  const Expr translated = substitute(condition, [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != AtomKind::symbol || !result.has_fresh_symbol(Expr(atom))) return std::nullopt;
    const Value& given = *result.symbols().origin(atom).value;
    const Value& value = result.twin_of(given);
    const size_t stem = std::min(identifier_stem(given.name).size(), atom.name.size());
    const auto now = result.model().pool.find_symbol(
        &value == &given ? atom.name : identifier_stem(value.name) + atom.name.substr(stem));
    is_whole = is_whole && now && result.symbols().origin(*now->atom()).value == &value;
    return now;
  });
  return is_whole ? std::optional(translated) : std::nullopt;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

/// Whether it speaks of a tensor that has turned out to be computed from constants alone.
bool is_of_folded_data(Expr condition, const Analysis& result) {
  return std::ranges::any_of(condition.symbols(), [&](const Atom* symbol) {
    return result.has_fresh_symbol(Expr(*symbol)) &&
           result.twin_of(*result.symbols().origin(*symbol).value).initializer;
  });
}

/// Facts that are known word for word are the rule, and need no search.
bool is_among(const Scope& facts, Expr condition) { return facts.range(condition).low == 1; }

bool follows(Scope& facts, Expr condition) {
  return facts.proves_quickly(condition) || facts.proves(facts.simplify(condition));
}

bool share_symbols(Expr a, Expr b) {
  return std::ranges::find_first_of(a.symbols(), b.symbols()) != a.symbols().end();
}

/// `follows` with the help of a few demands in `home` that were not taken as facts, those of `node` first.
bool follows_from_all(const Analysis& result, const Scope& home, const Node& node, Scope& facts,
                      Expr condition) {
  constexpr size_t kMostTried = 8;
  if (follows(facts, condition)) return true;
  std::vector<Unlearned> helpful;
  std::ranges::copy_if(result.unlearned(), std::back_inserter(helpful), [&](const Unlearned& demand) {
    return demand.scope == &home && share_symbols(demand.condition, condition);
  });
  if (helpful.empty()) return false;
  std::ranges::stable_partition(helpful, [&](const Unlearned& demand) { return demand.node == &node; });
  helpful.resize(std::min(helpful.size(), kMostTried));
  Scope more = facts.nested();
  return std::ranges::any_of(helpful, [&](const Unlearned& demand) {
    return !more.assume(demand.condition) || more.proves_quickly(condition);
  });
}

/// The original's demands, in the result's symbols.
struct Given {
  /// Later nodes may count on these, as the contract takes them on trust where an operand is empty.
  std::unordered_set<Expr, ExprHash> of_concats;
  /// Those of the main graph before the one at hand. Each is looked after in its own turn.
  std::vector<Expr> earlier;
};

/// Whether a run may break a demand, and get past a node of the result only because an operand is empty.
bool slips_through(const Analysis& result, const Scope& scope, Expr condition, Expr stated,
                   const Given& given) try {
  Prover prover;  // the result's budget decides the form of its annotations
  const auto facts = scope.facts();
  for (size_t index = 0; index < facts.size(); ++index) {
    const Expr fact = facts[index].condition;
    const FactOwner& owner = result.owner(facts[index]);
    if (owner.kind != FactOwner::success || !is_lax_when_empty(*owner.node) ||
        !share_symbols(fact, condition))
      continue;
    Scope slipped(prover);
    const bool is_new_join = owner.node->is("Concat") && !given.of_concats.contains(fact);
    if (!is_new_join && !slipped.proves_quickly(implies(fact, condition))) continue;
    const auto recall = [&](Expr known) {
      return !share_symbols(known, owner.stated) || slipped.assume(known);
    };
    // The result's later facts were stated under the false one.
    const bool can_slip = std::ranges::all_of(facts.first(index), recall, &Fact::condition) &&
                          std::ranges::all_of(given.earlier, recall) && slipped.assume(owner.stated && !fact);
    if (can_slip && !follows(slipped, stated || condition)) return true;
  }
  return false;
} catch (const ExprOverflow&) {
  return true;
}

/// Whether it, or a like node that it was merged with, is still there.
bool stands(const Node& node, const Analysis& result) {
  return node.region || std::ranges::any_of(node.outputs, [&](const Value* output) {
           const Node* twin = output ? result.twin_of(*output).producer : nullptr;
           return twin && twin != &node && twin->region;
         });
}

/// Where the nodes of the first of `nest` are now, if they are anywhere.
const Region& surviving(std::span<const Region* const> nest) {
  return **std::ranges::find_if(
      nest, [](const Region* region) { return !region->parent || region->parent->region; });
}

std::vector<const Region*> nest_of(const Region& region) {
  std::vector<const Region*> nest{&region};
  while (nest.back()->parent) nest.push_back(nest.back()->parent->region);
  return nest;
}

}  // namespace

std::vector<Node*> nodes_with_unlearned_demands(const Analysis& analysis) {
  std::vector<Node*> nodes;
  for (const Unlearned& demand : analysis.unlearned()) add_standing(demand.node, nodes);
  return nodes;
}

std::vector<Node*> unused_failing_nodes(const Analysis& analysis) {
  std::vector<Node*> nodes;
  for (const Stop& stop : analysis.stops()) {
    if (stop.never_runs) add_standing(stop.node, nodes);
  }
  return nodes;
}

Demands::Demands(const Analysis& analysis) {
  const Model& model = analysis.model();
  given_.resize(model.node_ids());
  for_each_node(*model.graph, [&](Node& node) { given_[node.id] = &node; });
  // To keep the node of an unlearned demand is enough, as no rewrite relies on it. That is, unless the
  // metadata has a fact which may stem from it.
  std::unordered_set<const Atom*> told_of;
  for (const Fact& fact : analysis.stored_facts()) {
    if (!analysis.scope(*model.graph)->proves_quickly(fact.condition))
      told_of.insert(fact.condition.symbols().begin(), fact.condition.symbols().end());
  }
  for (const auto& [node, condition, scope] : analysis.unlearned()) {
    const bool is_relied_on = std::ranges::any_of(
        condition.symbols(), [&](const Atom* symbol) { return told_of.contains(symbol); });
    const Expr to_prove = is_relied_on ? condition : 0;
    if (Node* given = given_node(node))
      demands_.push_back(
          {to_prove, nest_of(*given->region), given, UINT32_MAX, describe(*given), 1, false, to_prove});
  }
  // An unused node may fail only where other unused nodes pass, which the first inference does not see.
  for (const Node* node : unused_failing_nodes(analysis)) {
    if (Node* given = given_node(node))
      demands_.push_back({0, nest_of(*given->region), given, UINT32_MAX, "", 1});
  }
  collect(analysis, *model.graph, demands_);
  // Such a fact may also say that a branch fails, and must not then be used to steer around it.
  for (Demand& demand : demands_) {
    if (!told_of.empty() && demand.regions.size() > 1) demand.level = kDepths.size();
  }
  for_each_node(*model.graph, [&](Node& node) {
    Scope* scope = analysis.scope(*node.region);
    const auto proves = [&](Expr claim) { return scope->proves_quickly(claim); };
    if (scope && ((may_demand_more(node) && !index_window(node, proves) &&
                   !is_stated_recurrence(node, *model.graph, *scope)) ||
                  loop_may_refuse_more(analysis, node)))
      demands_.push_back({0, nest_of(*node.region), &node, UINT32_MAX, "", 0, false, 0,
                          node.outputs.empty() ? nullptr : node.outputs[0]});
  });
}

Node* Demands::given_node(const Node* node) const {
  while (node && (node->id >= given_.size() || !given_[node->id])) node = holder_of(*node);
  return node ? given_[node->id] : nullptr;
}

void Demands::collect(const Analysis& analysis, const Region& region, std::vector<Demand>& found) const {
  const Scope* scope = analysis.scope(region);
  if (!scope) return;
  const bool is_own = !region.parent || scope != analysis.scope(*region.parent->region);
  for (const Fact& fact : is_own ? scope->own_facts() : std::vector<Fact>{}) {
    const FactOwner& owner = analysis.owner(fact);
    if (Node* node = owner.kind == FactOwner::success ? given_node(owner.node) : nullptr)
      found.push_back({fact.condition, nest_of(region), node, fact.owner, owner.text, 0, false, owner.stated,
                       node->outputs.empty() ? nullptr : node->outputs[0]});
  }
  if (analysis.model().region_ids() == 1) return;
  for (const Node* node : region.nodes) {
    for (const Region* inner : node->regions()) collect(analysis, *inner, found);
  }
}

void Demands::add_later_ones(const Analysis& analysis) {
  std::unordered_set<uint32_t> known;
  for (const Demand& demand : demands_) known.insert(demand.owner);
  std::vector<Demand> now;
  collect(analysis, *analysis.model().graph, now);
  std::erase_if(now, [&](const Demand& demand) {
    return known.contains(demand.owner) || analysis.has_fresh_symbol(demand.condition);
  });
  if (now.empty()) return;
  Expr stored = 1;  // they were learned under these facts, which the nodes do not demand
  for (const Fact& fact : analysis.scope(*analysis.model().graph)->facts()) {
    if (analysis.owner(fact).kind == FactOwner::stored) stored = stored && fact.condition;
  }
  for (Demand& demand : now) {
    demand.condition = implies(stored, demand.condition);
    const auto is_same = [&](const Demand& other) {
      return other.condition == demand.condition && other.regions == demand.regions;
    };
    if (std::ranges::none_of(demands_, is_same)) demands_.push_back(std::move(demand));
  }
}

bool Demands::keeps_sources() const {
  const auto most = std::ranges::max_element(demands_, {}, &Demand::level);
  return most != demands_.end() && most->level > 1 && most->level < kDepths.size();
}

bool Demands::keeps_everything() const {
  return std::ranges::count(demands_, kDepths.size(), &Demand::level) > 0;
}

void Demands::keep_all() {
  for (Demand& demand : demands_) demand.level = std::max<size_t>(demand.level, 1);
}

std::vector<Node*> Demands::nodes_to_keep() const {
  std::unordered_map<const Node*, int> depths;  // how far the walk goes on from each
  std::vector<std::pair<Node*, int>> pending;
  // An If's condition may be known only because the If demands it, so it has to be computed still.
  std::unordered_set<const Node*> deciding;
  for (const Demand& demand : demands_) {
    if (demand.level > 0) pending.emplace_back(demand.node, kDepths[demand.level - 1]);
    if (demand.level > 0 && demand.node->is("If")) deciding.insert(demand.node);
  }
  std::vector<Node*> kept;
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    const auto [entry, is_new] = depths.try_emplace(node, depth);
    if (!is_new && entry->second >= depth) continue;
    entry->second = depth;
    if (is_new) kept.push_back(node);
    const bool is_all = depth == kEverything;
    if (Node* holder = node->region->parent) pending.emplace_back(holder, is_all ? depth : 0);
    for_each_source(*node, [&, node = node, left = depth](Node& source) {
      const Contents* contents = contents_made_by(source);
      const bool is_known = contents && std::ranges::all_of(*contents, [](const Element& element) {
                              return element.known() && element.numerator.is_constant();
                            });
      const auto is_stored = [](const Value* input) { return !input || input->constant; };
      const bool may_fold =
          source.regions().empty() && !source.inputs.empty() && std::ranges::all_of(source.inputs, is_stored);
      const bool decides =
          is_known && deciding.contains(node) && (!node->is("If") || node->inputs[0]->producer == &source);
      if (decides) deciding.insert(&source);
      if (is_all || ((decides || (left > 0 && !is_known)) && !may_fold))
        pending.emplace_back(&source, is_all || contents ? left : std::max(left - 1, 0));
    });
  }
  std::erase_if(kept, [](const Node* node) { return node->is("Constant"); });
  return kept;
}

std::vector<Value*> Demands::checked_values() const {
  std::vector<Value*> values;
  for (const Demand& demand : demands_) {
    if (demand.was_lost) std::ranges::remove_copy(demand.node->outputs, std::back_inserter(values), nullptr);
  }
  return values;
}

/// False if no more can be done.
bool Demands::keep_more(Demand& demand) const {
  const size_t last = kDepths.size();
  if (demand.level == last) return false;
  demand.level = attempts_ < kPatientAttempts ? demand.level + 1 : last;
  return demand.was_lost = true;
}

/// A demand may also be made by a later node, or fail only where the result is empty, which misleads nobody.
std::vector<Demands::Demand*> Demands::unproved_outright(Analysis& result, std::vector<Demand*> open) try {
  const Region& graph = *result.model().graph;
  Scope& whole = *result.scope(graph);
  if (open.empty()) return open;
  Scope answering = whole.nested();
  if (!answering.assume(gives_values(graph))) return {};
  // Each that is lost will be restored, so the others may count on it. That goes both ways round, as a demand
  // is stated in terms of the earlier ones, and is often stronger than they are.
  for (int turn = 0; turn < 2 && std::ssize(open) > turn; ++turn) {
    Scope counted_on = answering.nested();
    std::vector<Demand*> lost;
    for (Demand* demand : open) {
      Scope* scope = result.scope(surviving(demand->regions));
      const auto condition = in_result(demand->condition, result);
      if (condition &&
          follows_from_all(result, *scope, *demand->node, scope == &whole ? counted_on : *scope, *condition))
        continue;
      // One that will never be proved is made only where the others hold, so it cannot stand in for them.
      if (condition && scope == &whole && demand->level < kDepths.size()) counted_on.assume(*condition);
      lost.push_back(demand);
    }
    open.assign(lost.rbegin(), lost.rend());
  }
  return open;
} catch (const ExprOverflow&) {
  return open;
}

bool Demands::are_met_by(Analysis& result) {
  ++attempts_;
  bool is_met = true;
  std::vector<Demand*> open;
  Given given;
  for (const Demand& demand : demands_) {
    if (demand.node->is("Concat")) given.of_concats.insert(in_result(demand.condition, result).value_or(0));
  }
  for (Demand& demand : demands_) {
    const Scope* scope = result.scope(surviving(demand.regions));
    if (!scope) continue;  // it fails whenever it is reached
    const bool was_folded = demand.result && demand.result->initializer;
    if (demand.condition == 0) {
      if (!was_folded && !stands(*demand.node, result) && demand.level == 0)
        is_met = !keep_more(demand) && is_met;
      continue;
    }
    const auto stated = in_result(demand.stated, result);
    const auto condition = in_result(demand.condition, result);
    const bool is_enforced = stated && *stated != 1;
    const bool is_demanded = is_enforced && result.is_demanded(*stated);
    const bool slips = !is_demanded && condition &&
                       slips_through(result, *scope, *condition, is_enforced ? *stated : 0, given);
    if (condition && demand.regions.size() == 1 && demand.owner != UINT32_MAX)
      given.earlier.push_back(*condition);
    if (is_demanded) continue;
    if (slips) {
      is_met = !keep_more(demand) && is_met;
      continue;
    }
    // What is demanded of the numbers that were folded is among the later demands, if the node was still
    // there.
    const bool is_superseded = !condition && is_of_folded_data(demand.condition, result) &&
                               (stands(*demand.node, result) || was_folded);
    if (condition ? !is_among(*scope, *condition) : !is_superseded) open.push_back(&demand);
  }
  for (Demand* demand : unproved_outright(result, open)) is_met = !keep_more(*demand) && is_met;
  if (is_met || attempts_ < kMostAttempts) return is_met;
  for (Demand& demand : demands_) demand.level = kDepths.size();
  return false;
}

std::vector<KeptCheck> Demands::kept_checks() const {
  std::vector<KeptCheck> checks;
  for (const Demand& demand : demands_) {
    if (demand.was_lost) checks.push_back({describe(*demand.node), demand.condition});
  }
  return checks;
}

void Demands::credit(Analysis& result) const {
  std::unordered_map<Expr, const Demand*, ExprHash> by_condition;
  for (const Demand& demand : demands_) {
    if (demand.regions.size() == 1 && demand.condition != 0) by_condition.emplace(demand.condition, &demand);
  }
  result.credit_facts([&](Expr condition) {
    const auto found = by_condition.find(condition);
    return found == by_condition.end() ? nullptr : &found->second->origin;
  });
}

}  // namespace shapewright
