#include "engine/ops/concrete/custom_kernel.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/custom_op.h"

namespace shapewright {
namespace {

Tensor without_data(ElementType element, std::vector<int64_t> dims) {
  if (bit_width(element) == 0) throw CannotRun{"a custom kernel cannot handle " + to_string(element)};
  Tensor tensor;
  tensor.element = element;
  tensor.dims = std::move(dims);
  return tensor;
}

/// An output's sizes as the definition gave them, with kVaries filled in from what the kernel asks for.
void settle_dims(Tensor& output, size_t index, const std::vector<int64_t>* asked) {
  const auto allows = [](int64_t defined, int64_t dim) { return defined == kVaries || defined == dim; };
  if (asked && !std::ranges::equal(output.dims, *asked, allows))
    throw CannotRun{fmt::format("its kernel and its shape function disagree on output {}", index)};
  if (asked) output.dims = *asked;
  if (std::ranges::count(output.dims, kVaries.offset()) > 0)
    throw CannotRun{fmt::format("its kernel must give the shape of output {}, which depends on data", index)};
}

void run(const Node& node, std::vector<Tensor> inputs, std::vector<Tensor> outputs, const Buffers& buffers) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    Tensor& input = inputs[index];
    if (node.inputs[index]) input.bytes = {buffers.inputs[index], byte_size(input.element, input.dims)};
  }
  std::vector<bool> given(outputs.size());
  node.custom->run(node, inputs, [&](size_t index, const std::vector<int64_t>* dims) {
    if (index >= outputs.size() || !node.outputs[index])
      throw CannotRun{fmt::format("its kernel asks for output {}, which the node lacks", index)};
    Tensor& output = outputs[index];
    const bool is_late = std::ranges::count(output.dims, kVaries.offset()) > 0;
    settle_dims(output, index, dims);
    if (given[index]) return output;
    given[index] = true;
    const size_t size = byte_size(output.element, output.dims);
    output.bytes = {is_late ? (*buffers.late_output)(index, output.dims) : buffers.outputs[index], size};
    return output;
  });
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.outputs[index] && !given[index])
      throw CannotRun{fmt::format("its kernel did not fill output {}", index)};
  }
}

}  // namespace

bool has_custom_kernel(const Node& node) { return node.custom && node.custom->run; }

Kernel prepare_custom_kernel(ConcreteContext& op) {
  std::vector<Tensor> inputs(op.input_count());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (op.has_input(index))
      inputs[index] = without_data(op.element(index), constants_of(op.shape(index)).value());
  }
  std::vector<Tensor> outputs(op.output_count());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (op.has_output(index))
      outputs[index] = without_data(op.results()[index].type.element, op.output_dims(index));
  }
  return {0, [&node = op.node(), inputs, outputs](const Buffers& at) { run(node, inputs, outputs, at); }};
}

}  // namespace shapewright
