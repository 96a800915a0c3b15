#include "engine/rewrite/passes/disputes/updates_in_place.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright {
namespace {

/// The mean and the variance are the operands from here on.
constexpr size_t kFirstStatistic = 3;
constexpr int kLongestChain = 8;

/// Whether its output shares the memory of its first input.
bool is_view(const Node& node) {
  return has_trait(node, Trait::reshape) && !node.outputs.empty() && node.outputs[0];
}

bool is_overwritten(const Value& value, int depth) {
  return std::ranges::any_of(value.uses, [&](Use use) {
    if (use.index >= kFirstStatistic) return updates_in_place(*use.node);
    return use.index == 0 && depth < kLongestChain && is_view(*use.node) &&
           is_overwritten(*use.node->outputs[0], depth + 1);
  });
}

}  // namespace

bool updates_in_place(const Node& node) { return node.outputs.size() > 1 && node.is("BatchNormalization"); }

bool is_overwritten(const Value& value) { return is_overwritten(value, 0); }

void keep_updates_in_place(Editor& editor) {
  std::vector<Node*> kept;
  for (Node* node : editor.nodes()) {
    if (!updates_in_place(*node)) continue;
    kept.push_back(node);
    for (size_t index = kFirstStatistic; index < node->inputs.size(); ++index) {
      for (const Value* value = node->inputs[index]; value && value->producer;
           value = is_view(*value->producer) ? value->producer->input(0) : nullptr)
        kept.push_back(value->producer);
    }
  }
  editor.keep(kept);
}

}  // namespace shapewright
