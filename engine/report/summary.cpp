#include "engine/report/summary.h"

#include <algorithm>
#include <set>

#include "engine/analysis/facts/requirements.h"
#include "engine/analysis/names/spelling.h"

namespace shapewright {
namespace {

using sw::Report;

void count_dimensions(const Analysis& analysis, Report& report) {
  std::set<const Atom*> fresh;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    if (node.is("Constant") || !analysis.scope(*node.region)) return;
    for (const Value* output : node.outputs) {
      if (output && lacks_rank(output->type)) ++report.dimensions.unranked_tensors;
      if (!output || !output->type.shape) continue;
      for (const Expr size : *output->type.shape) {
        const Expr dim = spelled(size);
        const bool exact = analysis.symbols().only_inputs(dim);
        ++(dim.is_constant() ? report.dimensions.constant
           : exact           ? report.dimensions.symbolic
                             : report.dimensions.fresh);
        if (!exact) fresh.insert(dim.symbols().begin(), dim.symbols().end());
      }
    }
  });
  for (const SymbolOrigin& origin : analysis.symbols().all()) {
    if (origin.kind == SymbolKind::input || !fresh.contains(origin.symbol.atom())) continue;
    report.fresh_sizes.push_back({to_string(origin.symbol), to_string(origin.kind), describe(origin)});
  }
}

void list_other_facts(const Analysis& analysis, const Region& region, Report& report) {
  const Scope* scope = analysis.scope(region);
  if (!scope) return;
  const bool is_own = !region.parent || scope != analysis.scope(*region.parent->region);
  for (const Fact& fact : is_own ? scope->own_facts() : std::vector<Fact>{}) {
    const FactOwner& owner = analysis.owner(fact);
    const bool is_listed = !region.parent && analysis.symbols().only_inputs(fact.condition);
    if (owner.kind == FactOwner::definition || is_listed || is_superseded(fact.condition, *scope)) continue;
    const Expr named = analysis.spelling().renamed(fact.condition);
    if (named == 1) continue;
    report.other_facts.push_back(
        {to_string(named.is_constant() ? fact.condition : named),
         describe(owner) + (region.parent ? ", inside " + describe(*region.parent) : "")});
  }
  for (const Node* node : region.nodes) {
    for (const Region* inner : node->regions()) list_other_facts(analysis, *inner, report);
  }
}

/// Blames each tensor without a rank on the first stop that it comes from.
void list_stops(const Analysis& analysis, Report& report) {
  std::unordered_map<const Node*, size_t> blame;
  for (const Stop& stop : analysis.stops()) {
    blame.emplace(stop.node, report.stops.size());
    report.stops.push_back({describe(*stop.node), stop.reason, {}});
  }
  if (blame.empty()) return;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input && lacks_rank(input->type) && blame.contains(input->producer))
        blame.emplace(&node, blame.at(input->producer));
    }
    for (const Value* output : node.outputs) {
      if (output && lacks_rank(output->type) && blame.contains(&node))
        report.stops[blame.at(&node)].unranked.push_back(output->name);
    }
  });
}

/// Most tensors have the type of an earlier one, and to write a size out takes far longer than to copy it.
void list_tensors(const Region& graph, Report& report) {
  std::unordered_map<size_t, std::pair<const Type*, size_t>>
      written;  // by a hash, with its place in the list
  std::unordered_map<Expr, std::string, ExprHash> sizes;
  const auto add = [&](const Value& value, bool is_input) {
    const Type& type = value.type;
    const bool is_graph_output = std::ranges::count(value.uses, graph.exit, &Use::node) > 0;
    Report::TensorType& tensor =
        report.tensors.emplace_back(Report::TensorType{value.name, "", {}, is_input, is_graph_output});
    if (!type.shape) {
      tensor.type = to_string(type);
      return;
    }
    auto hash = static_cast<size_t>(type.element);
    for (const Expr dim : *type.shape) hash = hash * 31 + ExprHash()(dim);
    const auto [entry, is_new] = written.try_emplace(hash, &type, report.tensors.size() - 1);
    const auto [other, place] = entry->second;
    if (!is_new && other->element == type.element && other->shape == type.shape) {
      tensor.type = report.tensors[place].type;
      tensor.shape = report.tensors[place].shape;
      return;
    }
    std::string dims;
    for (tensor.shape.emplace(); const Expr dim : *type.shape) {
      const auto [size, is_first] = sizes.try_emplace(dim);
      if (is_first) size->second = to_string(spelled(dim));
      tensor.shape->push_back(dim.is_constant() ? sw::ShownSize(dim.offset()) : size->second);
      dims.append(dims.empty() ? "" : ", ").append(size->second);
    }
    tensor.type = to_string(type.element) + "[" + dims + "]";
  };
  report.tensors.reserve(graph.inputs.size() + graph.nodes.size());
  for (const Value* input : graph.inputs) {
    if (!input->constant) add(*input, true);
  }
  for (const Node* node : graph.nodes) {
    for (const Value* output : node->outputs) {
      if (output) add(*output, false);
    }
  }
}

}  // namespace

sw::ShownSize shown(Expr size) {
  if (size.is_constant()) return size.offset();
  return to_string(spelled(size));
}

Report make_report(const Analysis& analysis) {
  const Region& graph = *analysis.model().graph;
  Report report;
  list_tensors(graph, report);
  count_dimensions(analysis, report);
  for (const Requirement& requirement : shown_requirements(analysis))
    report.requirements.push_back({to_string(requirement.condition), requirement.origin});
  list_other_facts(analysis, graph, report);
  list_stops(analysis, report);
  for (size_t rung = 0; rung < kRungs; ++rung)
    report.prover.emplace_back(to_string(static_cast<Rung>(rung)), analysis.prover().answers[rung]);
  return report;
}

std::vector<Report::Refusal> public_refusals(std::span<const Refusal> refusals) {
  std::vector<Report::Refusal> list;
  for (const auto& [node, reason, inputs, assumption] : refusals)
    list.push_back({node, reason, inputs, assumption});
  return list;
}

Report make_report(const Optimization& result) {
  Report report = make_report(*result.analysis);
  report.is_of_optimize = true;
  report.before = {result.before.nodes, result.before.slices, result.before.dynamic_slices};
  report.after = {result.after.nodes, result.after.slices, result.after.dynamic_slices};
  for (const auto& [op, count] : result.before.ops) report.ops[op].first = count;
  for (const auto& [op, count] : result.after.ops) report.ops[op].second = count;
  report.target = result.target;
  report.refusals = public_refusals(result.refusals);
  report.steps = {result.steps.begin(), result.steps.end()};
  for (const DynamicSlice& slice : result.dynamic_slices)
    report.still_dynamic.push_back({slice.node, slice.reason, slice.notation, slice.run_time});
  for (const Offer& offer : result.offers.assumptions)
    report.offers.push_back(
        {to_string(offer.assumption), offer.slices, offer.reshapes, offer.checks, offer.ranks});
  if (const auto& names = result.offers.names)
    report.trust_names = {"", names->slices, names->reshapes, names->checks};
  for (const auto& [node, condition] : result.kept_checks)
    report.kept_checks.push_back(
        {node, to_string(spelled(condition)), describe_need(*result.analysis, condition)});
  return report;
}

}  // namespace shapewright
