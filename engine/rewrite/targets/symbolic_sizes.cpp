#include "engine/rewrite/targets/symbolic_sizes.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright {

bool SymbolicSizes::contains(const Value& value) {
  const auto& shape = value.type.shape;
  if (!value.producer || value.constant || value.type.element != ElementType::int64 || !shape ||
      shape->size() > 1)
    return false;
  if (const auto found = known_.find(&value); found != known_.end()) return found->second;
  const bool is_followed = follows(*value.producer, shape->size());
  return known_[&value] = is_followed;
}

bool SymbolicSizes::follows(const Node& node, size_t rank) {
  if (node.is("Shape")) return true;
  const auto is_symbolic = [&](const Value* input) { return input && contains(*input); };
  const auto is_constant = [](const Value* input) { return !input || input->constant; };
  const bool is_arithmetic = node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div") ||
                             node.is("Mod") || node.is("Cast");
  if (rank == 0 ? is_arithmetic : node.is("Concat")) {
    return std::ranges::any_of(node.inputs, is_symbolic) &&
           std::ranges::all_of(node.inputs,
                               [&](const Value* in) { return is_constant(in) || is_symbolic(in); });
  }
  const bool picks =
      rank == 0 ? node.is("Gather") || node.is("Squeeze") : node.is("Unsqueeze") || node.is("Slice");
  return picks && is_symbolic(node.input(0)) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
}

bool are_all_sizes_symbolic(std::span<Node* const> nodes) {
  SymbolicSizes symbolic;
  return std::ranges::all_of(nodes, [&](const Node* node) {
    const bool takes_sizes =
        has_trait(*node, Trait::reshape | Trait::slice) || node->is("Expand") || node->is("ConstantOfShape");
    const auto is_followed = [&](const Value* input) {
      return !input || input->constant || !input->contents || (takes_sizes && symbolic.contains(*input));
    };
    return symbolic.is_made_by(*node) || std::ranges::all_of(node->inputs, is_followed);
  });
}

}  // namespace shapewright
