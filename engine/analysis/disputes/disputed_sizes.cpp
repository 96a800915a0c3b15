#include "engine/analysis/disputes/disputed_sizes.h"

#include <algorithm>
#include <functional>

#include "engine/analysis/disputes/disputed_slices.h"
#include "engine/analysis/sources.h"

namespace shapewright {
namespace {

int64_t entry_of(const Node& node, std::string_view attribute, size_t index, int64_t fallback) {
  const auto* list = node.attribute<std::vector<int64_t>>(attribute);
  return list && index < list->size() ? (*list)[index] : fallback;
}

std::string_view auto_pad_of(const Node& node) {
  const auto* mode = node.attribute<std::string>("auto_pad");
  return mode ? std::string_view(*mode) : "NOTSET";
}

Expr reach_of(const Node& node, size_t spatial_axis, Expr kernel) {
  return (kernel - 1) * entry_of(node, "dilations", spatial_axis, 1) + 1;
}

// Each of these gives the size that onnx infers for an axis of the output, if it may differ from ours.

std::optional<Expr> pooled_size(const Node& node, int64_t opset, const Shape& input, size_t axis) {
  if (axis < 2) return std::nullopt;
  const Expr stride = entry_of(node, "strides", axis - 2, 1);
  const Expr reach = reach_of(node, axis - 2, entry_of(node, "kernel_shape", axis - 2, 1));
  Expr pad_begin = entry_of(node, "pads", axis - 2, 0);
  Expr padding = pad_begin + entry_of(node, "pads", input.size() - 2 + axis - 2, 0);
  if (auto_pad_of(node).starts_with("SAME") && !node.find_attribute("pads")) {
    padding = max((ceil_div(input[axis], stride) - 1) * stride + reach - input[axis], 0);
    pad_begin = auto_pad_of(node) == "SAME_UPPER" ? floor_div(padding, 2) : ceil_div(padding, 2);
  }
  const Expr slack = input[axis] + padding - reach;
  const auto* ceil_mode = node.attribute<int64_t>("ceil_mode");
  if (!ceil_mode || *ceil_mode != 1) return trunc_div(slack, stride) + 1;
  if (opset < 22) return ceil_div(slack, stride) + 1;
  const Expr last = trunc_div(slack + stride - 1, stride);
  return select(ge(last * stride, input[axis] + pad_begin), last, last + 1);
}

std::optional<Expr> transposed_size(const Node& node, const Shape& input, size_t axis) {
  const std::optional<Shape>& weights = node.inputs[1]->type.shape;
  if (axis < 2 || !weights || !auto_pad_of(node).starts_with("SAME") || node.find_attribute("output_shape"))
    return std::nullopt;
  const Expr stride = entry_of(node, "strides", axis - 2, 1);
  return (input[axis] - 1) * stride + min(reach_of(node, axis - 2, (*weights)[axis]), stride) +
         entry_of(node, "output_padding", axis - 2, 0);
}

bool has_disputed_size(const Node& node, int64_t opset) try {
  const bool is_pool = node.is("AveragePool") || node.is("LpPool") || node.is("MaxPool");
  if (!is_pool && !(node.is("ConvTranspose") && node.input(1))) return false;
  if (!node.input(0) || node.outputs.empty() || !node.outputs[0]) return false;
  const std::optional<Shape>& input = node.inputs[0]->type.shape;
  const std::optional<Shape>& output = node.outputs[0]->type.shape;
  if (!input || !output || input->size() != output->size()) return false;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    if (!(*input)[axis].is_constant()) continue;
    const std::optional<Expr> inferred =
        is_pool ? pooled_size(node, opset, *input, axis) : transposed_size(node, *input, axis);
    if (inferred && inferred->is_constant() && *inferred != (*output)[axis]) return true;
  }
  return false;
} catch (const ExprOverflow&) {
  return false;  // the checker refuses such a node whatever its annotation
}

/// Whether ONNX Runtime gives the result a shape that onnx's inference contradicts, whatever is annotated.
bool has_disputed_shape(const Node& node) {
  if (node.is("SplitToSequence")) {
    const int64_t* keeps_axis = node.attribute<int64_t>("keepdims");
    return keeps_axis && *keeps_axis == 0 && node.input(1) && node.inputs[1]->type.shape == Shape{};
  }
  if (!node.is("PRelu")) return false;
  // The spec does not let the slope widen the input.
  const Value* input = node.input(0);
  const Value* output = node.outputs.empty() ? nullptr : node.outputs[0];
  if (!input || !output || !input->type.shape || !output->type.shape) return false;
  return !std::ranges::equal(*input->type.shape, *output->type.shape,
                             [](Expr given, Expr made) { return given == made || !given.is_constant(); });
}

std::unordered_set<const Value*> computed_from(const Model& model,
                                               const std::function<bool(const Node&)>& is_source) {
  std::unordered_set<const Value*> found;
  std::vector<const Value*> pending;
  const auto add = [&](const std::vector<Value*>& values) {
    for (const Value* value : values) {
      if (value && found.insert(value).second) pending.push_back(value);
    }
  };
  for_each_node(*model.graph, [&](const Node& node) {
    if (is_source(node)) add(node.outputs);
  });
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use use : value->uses) {
      const Node* user = use.node == use.node->region->exit ? use.node->region->parent : use.node;
      if (!user) continue;
      add(user->outputs);
      for (const Region* region : user->regions()) add(region->inputs);
    }
  }
  return found;
}

}  // namespace

std::unordered_set<const Value*> find_disputed_sizes(const Model& model) {
  return computed_from(
      model, [opset = model.opset("")](const Node& node) { return has_disputed_size(node, opset); });
}

std::unordered_set<const Value*> around_disputed_shapes(const Model& model) {
  std::unordered_set<const Value*> values = with_sources(computed_from(model, is_misread_as_empty));
  values.merge(computed_from(model, has_disputed_shape));
  return values;
}

std::vector<Node*> nodes_with_disputed_sizes(const Model& model) {
  std::vector<Node*> nodes;
  for (const Value* value : find_disputed_sizes(model)) {
    if (value->producer) nodes.push_back(value->producer);
  }
  std::ranges::sort(nodes, {}, &Node::id);
  return nodes;
}

}  // namespace shapewright
