// What the walk does where it cannot go on: it takes names for hints at smaller steps, or says where it is.
#include <fmt/core.h>

#include <algorithm>

#include "engine/verify/models/proof/walk.h"

namespace shapewright::proof {
namespace {

constexpr size_t kMostAncestors = 400;

}  // namespace

/// Tries to prove each tensor that `values` of the second model come from equal to the first model's tensor
/// of that name, the earliest first. Returns whether that joined any.
bool Walk::join_namesakes(std::span<const Value* const> values) {
  std::vector<const Value*> ancestors;
  const auto add = [&](const Value* value) {
    const bool is_open = value && value->producer && second_.has_form(*value) &&
                         second_.form(value)->id > forms_of_first_ && ancestors.size() < kMostAncestors;
    if (is_open && tried_by_name_.insert(value).second) ancestors.push_back(value);
  };
  std::ranges::for_each(values, add);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows
  for (size_t at = 0; at < ancestors.size(); ++at)
    std::ranges::for_each(ancestors[at]->producer->inputs, add);
  std::ranges::stable_sort(ancestors, {}, [&](const Value* value) { return second_.form(value)->id; });

  const std::vector<Doubt> doubts = sameness_.doubts;
  if (!ancestors.empty()) first_apart_.reset();
  bool has_joined = false;
  for (const Value* own : ancestors) {
    const Value* theirs = first_.named(own->name);
    if (!theirs || first_.form(theirs) == second_.form(own)) continue;
    if (sameness_.are_equal(*first_.form(theirs), *second_.form(own))) {
      has_joined = true;
    } else if (!first_apart_) {
      first_apart_ = {theirs, own};
    }
  }
  sameness_.doubts = doubts;
  return has_joined;
}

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
  pairs.push_back({nearest.outputs.empty() ? nullptr : nearest.outputs[0], output});
  return stuck_at(std::move(reason), std::move(pairs));
}

}  // namespace shapewright::proof
