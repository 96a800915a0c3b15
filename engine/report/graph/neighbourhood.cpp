#include "engine/report/graph/neighbourhood.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/ir/error.h"

namespace shapewright::dump {
namespace {

using Nodes = std::unordered_set<const NodeView*>;
using Ends = std::vector<const TensorView*> (*)(const NodeView&);

/// Goes from a tensor to the nodes that have it at their `near` end, and on from their `far` end.
Nodes walk(std::span<const NodeView* const> nodes, const TensorIds& centre, size_t depth, Ends near,
           Ends far) {
  std::unordered_multimap<uint32_t, const NodeView*> touching;
  for (const NodeView* node : nodes) {
    for (const TensorView* tensor : near(*node)) touching.emplace(tensor->id, node);
  }
  Nodes found;
  for (TensorIds front = centre; depth > 0 && !front.empty(); --depth) {
    TensorIds next;
    for (const uint32_t id : front) {
      for (auto [entry, end] = touching.equal_range(id); entry != end; ++entry) {
        if (!found.insert(entry->second).second) continue;
        for (const TensorView* tensor : far(*entry->second)) next.insert(tensor->id);
      }
    }
    front = std::move(next);
  }
  return found;
}

RegionView prune(Catalog& catalog, const RegionView& region, const Nodes& chosen, const TensorIds& touched) {
  RegionView cut{region.name, region.inputs, {}, region.outputs};
  const auto is_far = [&](const TensorView* tensor) { return !touched.contains(tensor->id); };
  std::erase_if(cut.inputs, is_far);
  std::erase_if(cut.outputs, is_far);
  for (const NodeView* node : region.nodes) {
    std::vector<RegionView> inner;
    inner.reserve(node->regions.size());
    for (const RegionView& held : node->regions) inner.push_back(prune(catalog, held, chosen, touched));
    if (!chosen.contains(node) &&
        std::ranges::all_of(inner, [](const auto& held) { return held.nodes.empty(); }))
      continue;
    NodeView copy = *node;
    copy.regions = std::move(inner);
    cut.nodes.push_back(catalog.keep(std::move(copy)));
  }
  return cut;
}

}  // namespace

TensorIds find_tensors(std::span<const RegionView* const> graphs, const std::string& name) {
  constexpr size_t kMostHints = 5;
  TensorIds tensors;
  TensorIds of_nodes;
  std::set<std::string> hints;
  const bool may_be_escaped = name.find('\\') != std::string::npos;
  const auto is_named = [&](const std::string& given) {
    return !name.empty() && (given == name || (may_be_escaped && printable(given) == name));
  };
  const auto look = [&](const std::vector<const TensorView*>& list) {
    for (const TensorView* tensor : list) {
      if (is_named(tensor->name)) tensors.insert(tensor->id);
      if (hints.size() < kMostHints && !tensor->is_constant && tensor->name.find(name) != std::string::npos)
        hints.insert("'" + printable(tensor->name) + "'");
    }
  };
  for (const RegionView* graph : graphs) {
    look(graph->inputs);
    look(graph->outputs);
    for (const NodeView* node : all_nodes(*graph)) {
      look(results_of(*node));
      look(operands_of(*node));
      for (const TensorView* output : node->outputs) {
        if (is_named(node->name)) of_nodes.insert(output->id);
      }
    }
  }
  if (!tensors.empty()) return tensors;
  if (!of_nodes.empty()) return of_nodes;
  throw Error(fmt::format("there is no tensor or node named '{}'; {}{}", printable(name),
                          hints.empty() ? "'dump' alone shows the names" : "did you mean ",
                          fmt::join(hints, " or ")));
}

RegionView cut_around(Catalog& catalog, const RegionView& graph, const TensorIds& centre, size_t depth) {
  const std::vector<const NodeView*> nodes = all_nodes(graph);
  Nodes chosen = walk(nodes, centre, depth, results_of, operands_of);
  chosen.merge(walk(nodes, centre, depth, operands_of, [](const NodeView& node) { return node.outputs; }));
  TensorIds touched = centre;
  for (const NodeView* node : chosen) {
    for (const auto* list : {&node->inputs, &node->outputs}) {
      for (const TensorView* tensor : *list) {
        if (tensor) touched.insert(tensor->id);
      }
    }
  }
  return prune(catalog, graph, chosen, touched);
}

bool makes_any(const NodeView& node, const TensorIds& tensors) {
  return std::ranges::any_of(node.outputs,
                             [&](const TensorView* output) { return tensors.contains(output->id); });
}

}  // namespace shapewright::dump
