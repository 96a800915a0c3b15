// A branch that fails when it runs, and of which nothing can be inferred when it is loaded.
#include <algorithm>

#include "engine/rewrite/editor/editor.h"

namespace shapewright {
namespace {

/// The tensor that `type` is, or holds. Null if that is not known.
const Type* tensor_in(const Type& type) {
  if (type.kind == TypeKind::tensor) return type.element == ElementType::unknown ? nullptr : &type;
  const bool holds =
      (type.kind == TypeKind::sequence || type.kind == TypeKind::optional) && !type.inner.empty();
  return holds ? tensor_in(type.inner[0]) : nullptr;
}

Tensor one_element(ElementType element) {
  if (element != ElementType::string)
    return make_tensor(element, {}, std::vector<std::byte>(static_cast<size_t>(bit_width(element) + 7) / 8));
  Tensor text;
  text.element = element;
  text.strings = {""};
  return text;
}

class Writer {
 public:
  Writer(Model& model, Region& branch) : model_(model), branch_(branch) {}

  Value* append(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) {
    Node& node = model_.new_node(branch_, nullptr, std::move(op));
    set_inputs(node, inputs);
    node.attributes = std::move(attributes);
    return &model_.new_output(node, model_.unique_name("branch_cannot_run"));
  }

  /// `tensor` within the containers that `type` has.
  Value* held_as(const Type& type, Value* tensor) {
    if (type.kind == TypeKind::tensor) {
      tensor->annotation.kind = TypeKind::tensor;
      tensor->annotation.element = type.element;
      return tensor;
    }
    Value* inner = held_as(type.inner[0], tensor);
    Value* whole = append(type.kind == TypeKind::sequence ? "SequenceConstruct" : "Optional", {inner});
    whole->annotation.kind = type.kind;
    whole->annotation.inner = {inner->annotation};
    return whole;
  }

 private:
  Model& model_;
  Region& branch_;
};

}  // namespace

void Editor::make_fail(Node& node, Region& branch) {
  const auto is_writable = [&](const Value* output) {
    const Type* tensor = output ? tensor_in(output->type) : nullptr;
    return tensor && can_write("Reshape", *tensor);
  };
  Value& condition = *node.inputs[0];
  if (!can_write("Reshape", condition.type) || !std::ranges::all_of(node.outputs, is_writable)) return;
  shapewright::set_inputs(*branch.exit, {});
  while (!branch.nodes.empty()) erase_node(*branch.nodes.back());
  branch.initializers.clear();
  Writer writer(model(), branch);
  // A condition has one element. It is no constant, so the runtime fails only when it gets here.
  Value* failed = writer.append("Reshape", {&condition, &integers(std::array{int64_t{2}})});
  Value* sizes = writer.append("Cast", {failed}, {{"to", static_cast<int64_t>(ElementType::int64)}});
  for (const Value* output : node.outputs) {
    Value& any = new_constant(one_element(tensor_in(output->type)->element), "branch_cannot_run");
    add_input(*branch.exit, writer.held_as(output->type, writer.append("Reshape", {&any, sizes})));
  }
  note_change(node);
}

}  // namespace shapewright
