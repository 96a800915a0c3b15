// Constant operands that onnx's checker, and ONNX Runtime as it loads a model, read otherwise than the kernel
// does. They would refuse the true annotations, so they get an operand that both read alike, or none to read.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/analysis/disputes/disputed_slices.h"
#include "engine/analysis/scalar.h"
#include "engine/analysis/sources.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/rewrite/passes/passes.h"

namespace shapewright {
namespace {

constexpr int64_t kLongestProbe = 1 << 20;

Tensor floats(std::vector<int64_t> dims, std::span<const float> values) {
  return make_tensor(ElementType::float32, std::move(dims), std::as_bytes(values));
}

/// The kernel multiplies a size by a scale in float32, and the checker in float64: 10 times 0.7f is 7 or 6.
class Scales {
 public:
  Scales(const Node& node, size_t operand, int64_t opset) : node_(node), operand_(operand), opset_(opset) {
    const Tensor& stored = *node.inputs[operand]->constant;
    for (int64_t index = 0; index < stored.size(); ++index)
      values_.push_back(static_cast<float>(stored.real(index)));
  }

  /// The entries that give the checker another size.
  std::vector<size_t> disputed() const {
    std::vector<size_t> found;
    for (size_t index = 0; index < values_.size(); ++index) {
      const auto from = (*node_.inputs[0]->type.shape)[axis(index)].constant();
      const auto to = (*node_.outputs[0]->type.shape)[axis(index)].constant();
      if (from && to && std::floor(static_cast<double>(*from) * values_[index]) != static_cast<double>(*to))
        found.push_back(index);
    }
    return found;
  }

  /// With each of `entries` moved to the next float, if the node then copies the very same elements.
  std::optional<Tensor> nudged(std::span<const size_t> entries) const {
    std::vector<float> result = values_;
    for (const size_t index : entries) {
      const int64_t extent = (*node_.inputs[0]->type.shape)[axis(index)].offset();
      const auto size = static_cast<double>((*node_.outputs[0]->type.shape)[axis(index)].offset());
      result[index] = std::nextafter(values_[index], INFINITY);
      if (!only_copies() || extent > kLongestProbe || size > kLongestProbe ||
          std::floor(static_cast<double>(extent) * result[index]) != size ||
          !std::ranges::equal(sources(index, extent, values_[index]).bytes,
                              sources(index, extent, result[index]).bytes))
        return std::nullopt;
    }
    return floats({std::ssize(result)}, result);
  }

 private:
  size_t axis(size_t index) const {
    const auto* axes = node_.attribute<std::vector<int64_t>>("axes");
    return axes ? OpContext::axis((*axes)[index], node_.inputs[0]->type.shape->size()) : index;
  }

  bool only_copies() const {
    const auto* mode = node_.attribute<std::string>("mode");
    const auto* transform = node_.attribute<std::string>("coordinate_transformation_mode");
    return (!mode || *mode == "nearest") && (!transform || *transform != "tf_crop_and_resize");
  }

  /// Which index each element along one axis is copied from.
  Tensor sources(size_t index, int64_t extent, float scale) const {
    std::vector<int64_t> dims(node_.inputs[0]->type.shape->size(), 1);
    dims[axis(index)] = extent;
    std::vector<float> places(static_cast<size_t>(extent));
    std::iota(places.begin(), places.end(), 0.0F);
    std::vector<float> scales(values_.size(), 1);
    scales[index] = scale;
    const Tensor ramp = floats(std::move(dims), places);
    const Tensor list = floats({std::ssize(scales)}, scales);
    const Tensor none = floats({0}, {});
    std::vector<const Tensor*> inputs;
    inputs.reserve(node_.inputs.size());
    for (const Value* input : node_.inputs)
      inputs.push_back(!input ? nullptr : input->constant ? input->constant.get() : &none);
    inputs[0] = &ramp;
    inputs[operand_] = &list;
    return evaluate_node(node_, opset_, inputs)[0];
  }

  const Node& node_;
  size_t operand_;
  int64_t opset_;
  std::vector<float> values_;
};

/// An operand's place, and what to put there. Nothing stands for the same constant, behind an `Identity`.
struct Mend {
  size_t index;
  std::optional<Tensor> operand;
};

std::optional<Mend> mend_resize(const Node& node, int64_t opset) {
  const size_t index = node.is("Resize") && opset >= 11 ? 2 : 1;
  if (!node.input(index) || !node.inputs[index]->constant || !node.inputs[0]->type.shape ||
      !node.outputs[0] || !node.outputs[0]->type.shape)
    return std::nullopt;
  const Scales scales(node, index, opset);
  const std::vector<size_t> disputed = scales.disputed();
  return disputed.empty() ? std::nullopt : std::optional(Mend{index, scales.nudged(disputed)});
}

Mend mend_slice(const Node& node) {
  const ElementType element = node.inputs[2]->type.element;
  const Contents& steps = *node.inputs[4]->contents;
  std::vector<int64_t> ends;
  for (const Element& end : *node.inputs[2]->contents) {
    const bool is_disputed =
        ends.size() < steps.size() && is_disputed_end(end.numerator, steps[ends.size()].numerator);
    ends.push_back(!is_disputed                    ? end.numerator.offset()
                   : element == ElementType::int32 ? INT32_MIN
                                                   : kInt64Min);
  }
  return {2, make_integer_tensor(element, {std::ssize(ends)}, ends)};
}

/// Axes or steps whose own shape is not known are read as left out, if the bounds are constant.
bool has_overlooked_operand(const Node& node) {
  return node.is("Slice") && node.input(1) && node.inputs[1]->constant && node.input(2) &&
         node.inputs[2]->constant &&
         (comes_of_control_flow(node.input(3)) || comes_of_control_flow(node.input(4)));
}

std::optional<Mend> mend_of(const Node& node, int64_t opset) {
  if (node.is("Resize") || node.is("Upsample")) return mend_resize(node, opset);
  if (is_disputed_slice(node)) return mend_slice(node);
  const bool takes_none =
      node.is("TopK") && node.input(1) && node.inputs[1]->constant && scalar_of(node.input(1)) == Expr(0);
  return takes_none || has_overlooked_operand(node) ? std::optional(Mend{1, std::nullopt}) : std::nullopt;
}

}  // namespace

void settle_operands(Editor& editor) {
  bool has_changed = false;
  for (Node* node : editor.nodes()) {
    auto mend = mend_of(*node, editor.model().opset(""));
    if (!mend) continue;
    editor.step(kSettleOperand, *node, [&] {
      editor.set_input(*node, mend->index,
                       mend->operand
                           ? &editor.constant(std::move(*mend->operand))
                           : &editor.insert(*node, {"Identity", {node->inputs[mend->index]}}, "unchecked_"));
    });
    has_changed = true;
  }
  if (has_changed) editor.remove_dead_code();
}

}  // namespace shapewright
