#include "engine/rewrite/passes/disputes/misread_nodes.h"

#include <algorithm>

#include "engine/analysis/sources.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

constexpr int64_t kSinceExpand = 8;

/// An `Expand` that adds no axis is removed if its target makes no size larger, though a 0 makes one smaller.
/// The runtime may have folded any target whose numbers we know.
bool is_dropped_expansion(const Node& node) {
  if (!node.is("Expand") || !node.input(0) || !node.input(1) || !node.inputs[1]->contents) return false;
  const auto sizes = integers_of(*node.inputs[1]->contents);
  const auto target = sizes ? constants_of(*sizes) : std::nullopt;
  const auto& shape = node.inputs[0]->type.shape;
  if (!shape || !target || target->size() > shape->size() || !node.outputs[0]) return false;
  bool empties = false;
  for (size_t axis = shape->size() - target->size(); const int64_t wanted : *target) {
    if ((*shape)[axis++] == wanted) continue;
    if (wanted > 1) return false;
    empties = empties || wanted == 0;
  }
  return empties;
}

/// Lets it add an axis, which a `Squeeze` takes away again.
void widen_expansion(Editor& editor, Node& node) {
  Value* target = node.inputs[1];
  std::vector<int64_t> lead(node.inputs[0]->type.shape->size() + 1 - target->contents->size(), 1);
  if (target->constant) {
    for (const Element& size : *target->contents) lead.push_back(size.numerator.offset());
    target = &editor.integers(lead);
  } else {  // its numbers may rest on this very check
    target = &editor.insert(node, {"Concat", {&editor.integers(lead), target}, {{"axis", int64_t{0}}}},
                            "unfused_");
  }
  Value* wide = &editor.insert(node, {"Expand", {node.inputs[0], target}}, "unfused_");
  // Nothing is left to check: the new axis is 1, and Squeeze takes every type that Expand does.
  editor.set_operation(node, editor.with_list("Squeeze", *wide, "axes", {0}));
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
  editor.set_operation(node, {"Pad", std::move(inputs), node.attributes});
}

void mend(Editor& editor, Node& node) {
  if (node.is("Pad") && (!node.inputs[1]->constant || !node.inputs[3]->constant))
    return read_copy(editor, node, 0, *node.inputs[0]);
  editor.step(kPreventFusion, node, [&] { (node.is("Pad") ? pad_all_axes : widen_expansion)(editor, node); });
}

}  // namespace

void read_copy(Editor& editor, Node& reader, size_t index, Value& operand) {
  // ONNX Runtime would remove an Identity. A Concat of one size would be such a target again,
  // and a Transpose is moved across a Concat to a Pad or a Resize.
  const auto& shape = operand.type.shape;
  const bool has_concat = shape && !shape->empty() && !reader.is("Pad") && !reader.is("Resize") &&
                          !(reader.is("Reshape") && shape->front() == 1);
  if (!has_concat && editor.model().opset("") < kSinceExpand) return;
  Operation separator = has_concat ? Operation{"Concat", {&operand}, {{"axis", int64_t{0}}}}
                                   : Operation{"Expand", {&operand, &editor.integers({})}};
  editor.step(kPreventFusion, reader, [&] {
    editor.set_input(reader, index, &editor.insert(reader, std::move(separator), "unfused_"));
  });
}

void mend_misread_nodes(Editor& editor) {
  std::vector<Node*> misread = editor.nodes();
  std::erase_if(misread,
                [](const Node* node) { return !is_dropped_expansion(*node) && !has_misread_pads(*node); });
  for (Node* node : misread) mend(editor, *node);
  if (!misread.empty()) editor.remove_dead_code();
}

}  // namespace shapewright
