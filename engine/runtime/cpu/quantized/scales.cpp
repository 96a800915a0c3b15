// Into and out of quantised types, and the QLinear ops that are a float op between the two.
#include "engine/runtime/cpu/quantized/scales.h"

#include <cmath>

#include "engine/ops/symbolic/operands.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/pooling.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/rows.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

/// The scale and the zero point that spread these bounds, between which 0 lies, over uint8.
std::pair<float, float> spread(const std::array<float, 2>& range) {
  const float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / 255;
  return {scale, std::fmin(std::fmax(std::nearbyint(-range[0] / scale), 0.0F), 255.0F)};
}

/// The scale or the zero point of `QuantizeLinear` or `DequantizeLinear`.
View parameter(Lowering& node, size_t index) {
  if (!node.op.has_input(index)) return node.steps.scalar(0);
  if (const Tensor* known = node.known(index); known && known->size() == 1 && is_readable(known->element))
    return node.steps.scalar(static_cast<float>(known->real(0)));  // so that no run converts it
  const View numbers = node.input(index);
  const Dims& dims = node.input_dims(0);
  return along_axis(node.steps, numbers, dims,
                    numbers.size() == 1 ? 0 : axis_attribute(node.op, 1, dims.size()));
}

bool quantize(Lowering& node) {
  const OpContext& op = node.op;
  const ElementType element = node.op.results()[0].type.element;
  const bool divides_in_float32 =
      !op.has_attribute("precision") && (op.element(1) == ElementType::float32 || op.opset() < 23);
  if (!is_byte(element) || !is_narrow_float(op.element(0)) || !is_narrow_float(op.element(1)) ||
      !divides_in_float32 || op.int_attribute("block_size", 0) != 0)
    return false;
  return set_result(
      node, add_quantization(node.steps, node.input(0), parameter(node, 1), parameter(node, 2), element));
}

bool dequantize(Lowering& node) {
  const OpContext& op = node.op;
  const bool is_bias = op.element(0) == ElementType::int32 && !op.has_input(2);
  if ((!is_byte(op.element(0)) && !is_bias) || !is_narrow_float(op.element(1)) ||
      !is_narrow_float(node.op.results()[0].type.element) || op.int_attribute("block_size", 0) != 0)
    return false;
  return set_result(node,
                    add_dequantization(node.steps, {node.input(0), parameter(node, 1), parameter(node, 2)}));
}

bool dynamic_quantize(Lowering& node) {
  if (node.op.element(0) != ElementType::float32) return false;
  const Quantized made = add_dynamic_quantization(node.steps, node.input(0));
  return set_result(node, made.integers) && set_result(node, made.scale, 1) && set_result(node, made.zero, 2);
}

View real_input(Lowering& node, size_t index) {
  return add_dequantization(node.steps, quantized_input(node, index));
}

TunedKernel binary(Map map) {
  return [=](Lowering& node) {
    return set_quantized_result(node, add_map(node.steps, map, {real_input(node, 0), real_input(node, 3)}),
                                6);
  };
}

bool sigmoid(Lowering& node) {
  return set_quantized_result(node, add_map(node.steps, Map::sigmoid, {real_input(node, 0)}), 3);
}

bool leaky_relu(Lowering& node) {
  const View slope = node.steps.scalar(node.op.float_attribute("alpha", 0.01F));
  return set_quantized_result(node, add_map(node.steps, Map::leaky_relu, {real_input(node, 0), slope}), 3);
}

bool where(Lowering& node) {
  return set_quantized_result(
      node, add_map(node.steps, Map::where, {node.input(0), real_input(node, 1), real_input(node, 4)}), 7);
}

bool concat(Lowering& node) {
  std::vector<View> parts;
  for (size_t index = 2; index < node.op.input_count(); index += 3) parts.push_back(real_input(node, index));
  return set_quantized_result(
      node, joined(node.steps, parts, axis_attribute(node.op, std::nullopt, parts[0].layout.rank())), 0);
}

bool softmax(Lowering& node) {
  const View x = real_input(node, 0);
  const size_t axis = axis_attribute(node.op, -1, x.layout.rank());
  if (node.op.int_attribute("opset") < 13)
    return set_quantized_result(node, add_softmax(node.steps, x, axis), 3);
  return set_quantized_result(
      node, add_softmax(node.steps, x.swapped_with_last(axis), x.layout.rank() - 1).swapped_with_last(axis),
      3);
}

TunedKernel average_pool(bool is_global) {
  return [=](Lowering& node) {
    if (has_empty_operand(node)) return false;
    const bool is_last = node.op.int_attribute("channels_last", 0) != 0;
    const View image = is_last ? with_channels_first(real_input(node, 0)) : real_input(node, 0);
    const std::optional<View> result =
        is_global ? add_fold(node.steps, image, axes_from(2, image.layout.rank()), Fold::mean)
                  : add_average_pool(node, image,
                                     averaged_axes(node.op, {image.dims().begin(), image.dims().end()}));
    return result && set_quantized_result(node, is_last ? with_channels_last(*result) : *result, 3);
  };
}

}  // namespace

Quantized quantized_input(Lowering& node, size_t index) {
  const View integers = node.input(index);
  return {integers, sized_input(node, index + 1, {}),
          optional_input(node, index + 2, {}).value_or(zero_of(node.steps, integers.element))};
}

View add_dequantization(SegmentBuilder& steps, const Quantized& tensor) {
  return add_map(steps, Map::dequantize, {tensor.integers, tensor.scale, tensor.zero});
}

View add_quantization(SegmentBuilder& steps, const View& reals, const View& scale, const View& zero,
                      ElementType element) {
  if (!is_byte(element)) throw CannotRun{"the op has no kernel for " + to_string(element)};
  return add_map(steps, element == ElementType::uint8 ? Map::to_uint8 : Map::to_int8, {reals, scale, zero},
                 element);
}

bool set_quantized_result(Lowering& node, const View& reals, size_t scale_input) {
  const View zero = optional_input(node, scale_input + 1, {}).value_or(node.steps.scalar(0));
  return set_result(node, add_quantization(node.steps, reals, sized_input(node, scale_input, {}), zero,
                                           node.op.results()[0].type.element));
}

Quantized add_dynamic_quantization(SegmentBuilder& steps, const View& reals) {
  const View source = steps.dense(converted(steps, reals), reals.layout.order());
  const View scale = steps.temporary(ElementType::float32, {});
  const View zero = steps.temporary(ElementType::uint8, {});
  steps.add({source, scale, zero},
            [count = static_cast<size_t>(source.size()), range = row_kernels().range](Operands at) {
              const auto [step, middle] = spread(range({floats(at[0]), count}));
              *floats(at[1]) = step;
              *at[2] = static_cast<std::byte>(static_cast<uint8_t>(middle));
            });
  return {add_quantization(steps, source, scale, zero, ElementType::uint8), scale, zero};
}

void round_to_own_scale(std::span<float> numbers) {
  auto [scale, zero] = spread(row_kernels().range(numbers));
  const Strip all{reinterpret_cast<std::byte*>(numbers.data()), 0, 1};
  const std::array strips{all, all, Strip{reinterpret_cast<std::byte*>(&scale), 0, 0},
                          Strip{reinterpret_cast<std::byte*>(&zero), 0, 0}};
  for (const Map map : {Map::to_uint8, Map::dequantize})
    map_kernel(map)(strips.data(), 1, std::ssize(numbers));
}

void add_scaling_kernels(TunedKernels& kernels) {
  kernels.insert({
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"QuantizeLinear", quantize},
      {"com.microsoft.DequantizeLinear", dequantize},
      {"com.microsoft.QLinearAdd", binary(Map::add)},
      {"com.microsoft.QLinearAveragePool", average_pool(false)},
      {"com.microsoft.QLinearConcat", concat},
      {"com.microsoft.QLinearGlobalAveragePool", average_pool(true)},
      {"com.microsoft.QLinearLeakyRelu", leaky_relu},
      {"com.microsoft.QLinearMul", binary(Map::multiply)},
      {"com.microsoft.QLinearSigmoid", sigmoid},
      {"com.microsoft.QLinearSoftmax", softmax},
      {"com.microsoft.QLinearWhere", where},
      {"com.microsoft.QuantizeLinear", quantize},
  });
}

}  // namespace shapewright::exec
