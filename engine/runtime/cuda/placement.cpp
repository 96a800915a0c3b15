#include "engine/runtime/cuda/placement.h"

#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec {
namespace {

const TunedKernel* find_device_op(const Node& node) {
  static const TunedKernels kOps = [] {
    TunedKernels ops;
    // These only cut views and call steps that both sides have.
    add_concat_kernels(ops);
    add_matmul_kernels(ops);
    add_shared_row_kernels(ops);
    gpu::add_attention_ops(ops);
    gpu::add_elementwise_ops(ops);
    gpu::add_gather_ops(ops);
    gpu::add_image_ops(ops);
    gpu::add_normalization_ops(ops);
    gpu::add_reduction_ops(ops);
    ops.emplace("TopK", [](Lowering& each) { return gpu::top_k(each); });
    ops.insert({{"DequantizeLinear", gpu::rescale}, {"QuantizeLinear", gpu::rescale}});
    return ops;
  }();
  return find_kernel(kOps, node);
}

/// Whether all of the node's tensors could be shapes, bounds or conditions on them.
bool computes_sizes(Lowering& node) {
  const auto is_short_list = [](const Type& type) {
    const Shape shape = type.shape.value_or(Shape{});
    return !is_float(type.element) &&
           (shape.empty() || (shape.size() == 1 && shape[0].offset() <= kLargestContents));
  };
  for (size_t index = 0; index < node.op.input_count(); ++index) {
    if (node.op.has_input(index) && !is_short_list(node.op.type(index))) return false;
  }
  return std::ranges::all_of(node.op.results(), is_short_list, &OpContext::Result::type);
}

bool makes_nothing(Lowering& node) {
  for (size_t index = 0; index < node.op.output_count(); ++index) {
    if (node.op.has_output(index) && element_count(node.op.output_dims(index)) > 0) return false;
  }
  return true;
}

bool try_device_op(Lowering& node, const TunedKernel& op) {
  if (makes_nothing(node)) {
    for (size_t index = 0; index < node.op.output_count(); ++index) {
      if (node.op.has_output(index)) node.output(index);
    }
    return true;
  }
  if (!node.op.has_output(0) && !node.op.node().is("TopK")) return false;
  // A cache starts empty, and before opset 13 an empty operand of Resize stood for none.
  const bool takes_empty = node.op.node().is("Attention") || node.op.node().is("Resize");
  return (takes_empty ? element_count(node.input_dims(0)) > 0 : !has_empty_operand(node)) && op(node);
}

}  // namespace

bool lower_to_device(Lowering& node) {
  if (!gpu::may_use_device(node) || !node.op.has_input(0)) return false;
  const TunedKernel* op = find_device_op(node.op.node());
  if (!op || (!gpu::has_input_on_device(node, 0) && computes_sizes(node))) return false;
  node.steps.works_on_device = true;
  return node.steps.works_on_device = try_device_op(node, *op);
}

bool lower_irregular_to_device(Lowering& node) {
  static const TunedKernels kOps{
      {"DequantizeLinear", gpu::rescale}, {"NonMaxSuppression", gpu::suppress}, {"NonZero", gpu::non_zero}};
  const TunedKernel* op = find_kernel(kOps, node.op.node());
  if (!op || !gpu::may_use_device(node) || !node.op.has_output(0) || has_empty_operand(node)) return false;
  node.steps.works_on_device = true;
  return node.steps.works_on_device = (*op)(node);
}

namespace gpu {

bool may_use_device(const Lowering& node) {
  const Queue* queue = node.steps.queue();
  return queue && std::ranges::count(queue->declined, node.op.node().id) == 0;
}

bool has_input_on_device(const Lowering& node, size_t first) {
  for (size_t index = first; index < node.op.input_count(); ++index) {
    if (node.is_on_device(index)) return true;
  }
  return false;
}

void add_kernel(SegmentBuilder& steps, std::vector<View> views, const Kernel& kernel, bool may_decline) {
  steps.add_launch(
      std::move(views), [kernel](Device& device, const Memory& memory) { device.launch(kernel, memory); },
      may_decline);
}

}  // namespace gpu
}  // namespace shapewright::exec
