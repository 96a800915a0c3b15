#include "engine/analysis/facts/checked_sizes.h"

#include <algorithm>
#include <unordered_set>

namespace shapewright {
namespace {

bool reads_a_number_ahead_of_its_check(const Analysis& analysis, const Node& node) {
  const Value* tensor = node.is("Shape") || node.is("Size") || node.is("Expand") ? node.input(0) : nullptr;
  for (size_t axis = 0; tensor && tensor->type.shape && axis < tensor->type.shape->size(); ++axis) {
    if ((*tensor->type.shape)[axis].is_constant() && analysis.varies_before_checks(*tensor, axis))
      return true;
  }
  return false;
}

}  // namespace

void hide_sizes_before_checks(const Analysis& analysis) {
  std::vector<Value*> pending;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    if (reads_a_number_ahead_of_its_check(analysis, node)) pending.push_back(node.inputs[0]);
  });
  // Its own inference would bring a number back from any earlier tensor.
  std::unordered_set<const Value*> seen;
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (!value || !value->producer || !seen.insert(value).second) continue;
    auto& dims = value->annotation.dims;
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if (analysis.varies_before_checks(*value, axis)) (*dims)[axis].value.reset();
    }
    std::ranges::copy(value->producer->inputs, std::back_inserter(pending));
    for (const Region* inner : value->producer->regions())
      std::ranges::copy(inner->outputs(), std::back_inserter(pending));
  }
}

}  // namespace shapewright
