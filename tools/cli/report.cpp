#include "tools/cli/report.h"

#include <algorithm>
#include <set>

#include "engine/analysis/facts/requirements.h"
#include "engine/analysis/names/spelling.h"

namespace shapewright {
namespace {

void count_dimensions(const Analysis& analysis, Report& report) {
  std::set<const Atom*> fresh;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    if (node.is("Constant") || !analysis.scope(*node.region)) return;
    for (const Value* output : node.outputs) {
      if (output && lacks_rank(output->type)) ++report.dimensions.unranked;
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
    report.fresh_symbols.push_back({to_string(origin.symbol), to_string(origin.kind), describe(origin)});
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
void list_gaps(const Analysis& analysis, Report& report) {
  std::unordered_map<const Node*, size_t> blame;
  for (const Stop& stop : analysis.stops()) {
    blame.emplace(stop.node, report.gaps.size());
    report.gaps.push_back({describe(*stop.node), stop.reason, {}});
  }
  if (blame.empty()) return;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input && lacks_rank(input->type) && blame.contains(input->producer))
        blame.emplace(&node, blame.at(input->producer));
    }
    for (const Value* output : node.outputs) {
      if (output && lacks_rank(output->type) && blame.contains(&node))
        report.gaps[blame.at(&node)].unranked.push_back(output->name);
    }
  });
}

}  // namespace

Report make_report(const Analysis& analysis) {
  const Model& model = analysis.model();
  Report report;
  const auto is_graph_output = [&](const Value* value) {
    return std::ranges::count(value->uses, model.graph->exit, &Use::node) > 0;
  };
  for (const Value* input : model.graph->inputs) {
    if (!input->constant) report.tensors.push_back({input, true, is_graph_output(input)});
  }
  for (const Node* node : model.graph->nodes) {
    for (const Value* output : node->outputs) {
      if (output) report.tensors.push_back({output, false, is_graph_output(output)});
    }
  }
  count_dimensions(analysis, report);
  for (const Requirement& requirement : shown_requirements(analysis)) {
    report.requirements.push_back({to_string(requirement.condition), requirement.origin});
  }
  list_other_facts(analysis, *model.graph, report);
  list_gaps(analysis, report);
  report.answers = analysis.prover().answers;
  return report;
}

}  // namespace shapewright
