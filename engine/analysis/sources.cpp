#include "engine/analysis/sources.h"

#include <algorithm>

namespace shapewright {

bool comes_of(const Value* value, bool (*test)(const Node&), int depth) {
  const Node* node = value ? value->producer : nullptr;
  if (!node || depth == 0) return false;
  return test(*node) || std::ranges::any_of(node->inputs, [&](const Value* input) {
           return comes_of(input, test, depth - 1);
         });
}

bool comes_of_control_flow(const Value* value) {
  return comes_of(value, [](const Node& node) { return !node.regions().empty(); });
}

std::unordered_set<const Value*> with_sources(std::unordered_set<const Value*> values) {
  std::vector<const Value*> pending(values.begin(), values.end());
  const auto add = [&](const std::vector<Value*>& sources) {
    for (const Value* source : sources) {
      if (source && values.insert(source).second) pending.push_back(source);
    }
  };
  while (!pending.empty()) {
    const Node* node = pending.back()->producer;
    pending.pop_back();
    if (!node) continue;
    add(node->inputs);
    for (const Region* region : node->regions()) add(region->outputs());
  }
  return values;
}

}  // namespace shapewright
