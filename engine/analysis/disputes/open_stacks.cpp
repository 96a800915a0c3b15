#include "engine/analysis/disputes/open_stacks.h"

#include <algorithm>

#include "engine/analysis/regions/control_flow.h"

namespace shapewright {
namespace {

/// No inference finds a number for a size that changes with the inputs, so such a size is 0 in any case.
bool is_open(const Value& per_trip, const SymbolTable& symbols) {
  // A value with no type at all comes from a builder, which leaves the annotation to us.
  if (per_trip.annotation.kind != TypeKind::tensor) return false;
  const auto& stated = per_trip.annotation.dims;
  if (!stated) return true;
  if (std::ranges::all_of(*stated, [](const AnnotatedDim& dim) { return dim.value >= 0; })) return false;
  return !per_trip.type.shape ||
         !std::ranges::equal(*stated, *per_trip.type.shape, [&](const AnnotatedDim& dim, Expr size) {
           return dim.value >= 0 || (!size.is_constant() && symbols.only_inputs(size));
         });
}

void add_sources(OpenStacks& stacks) {
  std::vector<const Value*> pending = stacks.outputs;
  std::unordered_set<const Node*> seen;
  const auto read = [&](const std::vector<Value*>& values) {
    pending.insert(pending.end(), values.begin(), values.end());
  };
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || !stacks.sources.insert(value).second) continue;
    Node* around = value->region->parent;
    // Equal constants may stand for each other.
    const bool is_computed = value->producer && !value->producer->is("Constant");
    for (Node* node = is_computed ? value->producer : around; node && seen.insert(node).second;
         node = node->region->parent)
      stacks.nodes.push_back(node);
    if (value->producer) {
      read(value->producer->inputs);
      for (const Region* inner : value->producer->regions()) read(inner->outputs());
    } else if (around && !around->is("Loop")) {  // a Loop passes no shape to its body
      read(around->inputs);
    }
  }
}

}  // namespace

OpenStacks find_open_stacks(const Analysis& analysis) {
  OpenStacks stacks;
  if (analysis.model().region_ids() == 1) return stacks;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    Region* const* body = node.is("Loop") ? node.attribute<Region*>("body") : nullptr;
    Scope* scope = body ? analysis.scope(*node.region) : nullptr;
    if (!scope) return;
    const size_t end = std::min(node.outputs.size() + 1, (*body)->outputs().size());
    for (size_t index = std::max<size_t>(node.inputs.size(), 2) - 1; index < end; ++index) {
      const Value* stack = node.outputs[index - 1];
      const Value* per_trip = (*body)->outputs()[index];
      if (stack && !stack->uses.empty() && is_open(*per_trip, analysis.symbols()) &&
          !scope->proves(makes_a_trip(node)))
        stacks.outputs.push_back(per_trip);
    }
  });
  add_sources(stacks);
  return stacks;
}

}  // namespace shapewright
