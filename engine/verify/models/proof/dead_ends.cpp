// What the walk says where it cannot go on.
#include <fmt/core.h>

#include <algorithm>

#include "engine/verify/models/proof/walk.h"

namespace shapewright::proof {

Stuck Walk::stuck_at(std::string reason, std::vector<Pair> pairs) const {
  if (first_apart_ && std::ranges::count(pairs, first_apart_->second, &Pair::second) == 0) {
    reason += fmt::format("; before that, the two tensors named '{}' are not proved the same",
                          printable(first_apart_->first->name));
    pairs.insert(pairs.begin(), *first_apart_);
  }
  return {std::move(reason), std::move(pairs)};
}

Stuck Walk::no_partner(const Node& node, std::span<Call* const> tried) const {
  std::string reason = fmt::format(
      "{} of the second model is not proved to compute what a node of the first does", describe(node));
  const Value* output = node.outputs.empty() ? nullptr : node.outputs[0];
  if (tried.empty()) return {reason + ": none that is left has its op and attributes", {{nullptr, output}}};
  const Node& nearest = *tried[0]->node;
  reason += fmt::format("; the nearest is {}", describe(nearest));
  std::vector<Pair> pairs;
  for (size_t at = 0; at < std::min(nearest.inputs.size(), node.inputs.size()); ++at) {
    if (nearest.inputs[at] && node.inputs[at] &&
        first_.form(nearest.inputs[at]) != second_.form(node.inputs[at]))
      pairs.push_back({nearest.inputs[at], node.inputs[at]});
  }
  if (!pairs.empty() && pairs[0].first->name != pairs[0].second->name)
    reason += fmt::format(", which reads '{}' for '{}'", printable(pairs[0].first->name),
                          printable(pairs[0].second->name));
  pairs.push_back({nearest.outputs.empty() ? nullptr : nearest.outputs[0], output});
  return stuck_at(std::move(reason), std::move(pairs));
}

}  // namespace shapewright::proof
