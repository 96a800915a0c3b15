#include "engine/ops/concrete/evaluate_node.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/kernel.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

template <class Value>
void set_inputs(ConcreteContext& op, std::span<const Value* const> inputs) {
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (!op.has_input(index)) continue;
    if (index >= inputs.size() || !inputs[index])
      throw CannotRun{fmt::format("input {} has no value", index)};
    op.set_input(index, *inputs[index]);
  }
}

/// The output without a copy, if it is a stored tensor or a reshape of an input.
std::optional<Tensor> shared_output(ConcreteContext& op, std::span<const Tensor* const> inputs) {
  if (op.output_count() != 1) return std::nullopt;
  const OpContext::Result& result = op.results()[0];
  const Tensor* source = result.constant.get();
  if (result.movement && !result.movement->axes) source = inputs[result.movement->input];
  if (!source || !source->owner || source->element != result.type.element) return std::nullopt;
  Tensor output;
  output.element = source->element;
  output.dims = op.output_dims(0);
  output.bytes = source->bytes;
  output.owner = source->owner;
  if (bit_width(output.element) == 0 || output.size() != source->size()) return std::nullopt;
  return output;
}

std::vector<Tensor> run_kernel(ConcreteContext& op, std::span<const Tensor* const> inputs) {
  const Kernel kernel = prepare_kernel(op);
  std::vector<Tensor> aligned_inputs(op.input_count());
  std::vector<const std::byte*> input_bytes(op.input_count());
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (op.has_input(index)) aligned_inputs[index] = aligned(*inputs[index]);
    input_bytes[index] = aligned_inputs[index].bytes.data();
  }

  std::vector<Tensor> outputs(op.output_count());
  const LateOutput allocate = [&](size_t index, std::span<const int64_t> dims) {
    outputs[index].element = op.results()[index].type.element;
    outputs[index].dims.assign(dims.begin(), dims.end());
    return allocate_bytes(outputs[index]);
  };
  std::vector<std::byte*> output_bytes(op.output_count());
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index) && !op.is_late(index))
      output_bytes[index] = allocate(index, op.output_dims(index));
  }

  Tensor scratch;
  scratch.element = ElementType::uint8;
  scratch.dims = {static_cast<int64_t>(kernel.scratch_bytes)};
  kernel.run({input_bytes, output_bytes, allocate_bytes(scratch), &allocate});
  return outputs;
}

}  // namespace

std::vector<Tensor> evaluate_node(const Node& node, int64_t opset, std::span<const Tensor* const> inputs,
                                  const Assignment* sizes) {
  ConcreteContext op(node, opset, sizes);
  set_inputs(op, inputs);
  op.define();
  if (auto output = shared_output(op, inputs)) return {std::move(*output)};
  return run_kernel(op, inputs);
}

std::vector<Datum> evaluate_node(const Node& node, int64_t opset, std::span<const Datum* const> inputs,
                                 const Assignment* sizes) {
  const Op* entry = find_op(node.domain, node.op);
  const bool all_tensors = std::ranges::all_of(
      inputs, [](const Datum* input) { return !input || input->kind == TypeKind::tensor; });
  if (entry && entry->container_kernel && (!all_tensors || !entry->kernel)) {
    ConcreteContext op(node, opset, sizes);
    set_inputs(op, inputs);
    op.define();
    if (op.output_count() != 1) throw CannotRun{"it must have one output"};
    return {entry->container_kernel(op, inputs)};
  }
  if (!all_tensors) throw CannotRun{"its inputs must be tensors"};
  std::vector<const Tensor*> tensors;
  for (const Datum* input : inputs) tensors.push_back(input ? &input->tensor : nullptr);
  std::vector<Datum> outputs;
  for (Tensor& output : evaluate_node(node, opset, tensors, sizes))
    outputs.push_back(Datum::of(std::move(output)));
  return outputs;
}

}  // namespace shapewright
