#include "engine/rewrite/passes/disputes/misread_nodes.h"

#include <algorithm>

#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

constexpr int64_t kSinceAxesOperand = 13;

/// An `Expand` that adds no axis is removed if its target makes no size larger, though a 0 makes one smaller.
bool is_dropped_expansion(const Node& node) {
  if (!node.is("Expand") || !node.input(0) || !node.input(1) || !node.inputs[1]->constant) return false;
  const Tensor& target = *node.inputs[1]->constant;
  const auto& shape = node.inputs[0]->type.shape;
  if (!shape || target.size() > std::ssize(*shape) || !node.outputs[0]) return false;
  bool empties = false;
  for (int64_t index = 0; index < target.size(); ++index) {
    const int64_t wanted = target.integer(index);
    if ((*shape)[shape->size() - target.size() + index] == wanted) continue;
    if (wanted > 1) return false;
    empties = empties || wanted == 0;
  }
  return empties;
}

/// Lets it add an axis, which a `Squeeze` takes away again.
void widen_expansion(Editor& editor, Node& node) {
  const Tensor& target = *node.inputs[1]->constant;
  std::vector<int64_t> wider(node.inputs[0]->type.shape->size() + 1 - target.size(), 1);
  for (int64_t index = 0; index < target.size(); ++index) wider.push_back(target.integer(index));
  editor.journal().begin(node);
  Value* wide = &editor.insert(node, {"Expand", {node.inputs[0], &editor.integers(wider)}}, "unfused_");
  const std::vector<int64_t> first{0};
  editor.replace(node, editor.model().opset("") < kSinceAxesOperand
                           ? Operation{"Squeeze", {wide}, {{"axes", first}}}
                           : Operation{"Squeeze", {wide, &editor.integers(first)}});
  editor.journal().finish_uncounted(kPreventFusion.name);
}

/// A `Transpose` is moved across a `Pad` as if that had pads for all axes.
bool has_misread_pads(const Node& node) {
  return node.is("Pad") && node.input(3) && node.inputs[0]->type.shape &&
         comes_of(node.inputs[0], [](const Node& earlier) { return earlier.is("Transpose"); });
}

void pad_all_axes(Editor& editor, Node& node) {
  const Tensor& pads = *node.inputs[1]->constant;
  const Tensor& axes = *node.inputs[3]->constant;
  const size_t rank = node.inputs[0]->type.shape->size();
  std::vector<int64_t> all(2 * rank);
  for (int64_t index = 0; index < axes.size(); ++index) {
    const size_t axis = OpContext::axis(axes.integer(index), rank);
    all[axis] = pads.integer(index);
    all[rank + axis] = pads.integer(axes.size() + index);
  }
  std::vector<Value*> inputs{node.inputs[0], &editor.integers(all)};
  if (node.inputs[2]) inputs.push_back(node.inputs[2]);
  Editor::restore(node, {"Pad", std::move(inputs), node.attributes});
}

void mend_pad(Editor& editor, Node& node) {
  editor.journal().begin(node);
  if (node.inputs[1]->constant && node.inputs[3]->constant) {
    pad_all_axes(editor, node);
  } else {  // a Transpose is moved across a Concat too, but not across an Expand
    set_input(node, 0, &editor.insert(node, {"Expand", {node.inputs[0], &editor.integers({})}}, "unfused_"));
  }
  editor.journal().made(node);
  editor.journal().finish_uncounted(kPreventFusion.name);
}

}  // namespace

bool comes_of(const Value* value, bool (*test)(const Node&), int depth) {
  const Node* node = value ? value->producer : nullptr;
  if (!node || depth == 0) return false;
  return test(*node) || std::ranges::any_of(node->inputs, [&](const Value* input) {
           return comes_of(input, test, depth - 1);
         });
}

void mend_misread_nodes(Editor& editor) {
  std::vector<Node*> misread = editor.nodes();
  std::erase_if(misread,
                [](const Node* node) { return !is_dropped_expansion(*node) && !has_misread_pads(*node); });
  for (Node* node : misread) (node->is("Pad") ? mend_pad : widen_expansion)(editor, *node);
  if (!misread.empty()) editor.remove_dead_code();
}

}  // namespace shapewright
