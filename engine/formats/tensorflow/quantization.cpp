#include "engine/formats/tensorflow/quantization.h"

#include <algorithm>

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

Integers dims_of_scales(const sw::Value& value, const Quantization& quantization) {
  if (quantization.is_per_tensor()) return {};
  if (quantization.block == 0) return {std::ssize(quantization.scales)};
  Integers dims = fixed_dims(value).value();
  dims[quantization.axis] /= quantization.block;
  return dims;
}

sw::Value converted(Builder& to, std::string_view op, const sw::Value& value,
                    const Quantization& quantization, sw::ElementType element, const sw::Value& rows = {}) {
  const Integers dims = dims_of_scales(value, quantization);
  Values operands{value, to.constant(sw::Tensor::of_floats(dims, quantization.scales))};
  const auto is_zero = [](int64_t zero) { return zero == 0; };
  if (element != int32 && (quantization.block == 0 || !std::ranges::all_of(quantization.zeros, is_zero)))
    operands.push_back(to.constant(of_type(element, dims, quantization.zeros)));
  const bool varies_by_row =
      quantization.block != 0 || (!quantization.is_per_tensor() && quantization.axis == 0);
  for (size_t index = 0; rows && index < (varies_by_row ? operands.size() : 1); ++index)
    operands[index] = to.op("Gather", {operands[index], rows});
  Attributes attributes;
  if (!quantization.is_per_tensor()) attributes.emplace_back("axis", quantization.axis);
  if (quantization.block != 0) attributes.emplace_back("block_size", quantization.block);
  return to.op(op, operands, attributes);
}

/// ONNX quantises to 16 bits at most, and takes no zero point for more.
sw::Value zero_of_wide(Builder& to, const Quantization& quantization, sw::ElementType element) {
  if (!quantization.is_per_tensor()) throw sw::Error("integers of 32 bits must have one scale");
  return to.scalar(static_cast<double>(quantization.zeros[0]), element);
}

}  // namespace

sw::Value dequantize(Builder& to, const sw::Value& integers, const Quantization& quantization) {
  const bool is_shifted = integers.element() == int32 && quantization.zeros[0] != 0;
  return converted(to, "DequantizeLinear",
                   is_shifted ? to.op("Sub", {integers, zero_of_wide(to, quantization, int32)}) : integers,
                   quantization, integers.element());
}

sw::Value dequantize_rows(Builder& to, const sw::Value& table, const Quantization& quantization,
                          const sw::Value& rows) {
  return converted(to, "DequantizeLinear", table, quantization, table.element(), rows);
}

sw::Value quantize(Builder& to, const sw::Value& reals, const Quantization& quantization,
                   sw::ElementType element) {
  if (element != int32) return converted(to, "QuantizeLinear", reals, quantization, element);
  const sw::Value zero = zero_of_wide(to, quantization, float64);
  const sw::Value steps = to.op("Div", {to.cast(reals, float64), to.scalar(quantization.scales[0], float64)});
  const sw::Value whole = to.op("Add", {to.op("Round", {steps}), zero});
  return to.cast(to.op("Clip", {whole, to.scalar(INT32_MIN, float64), to.scalar(INT32_MAX, float64)}), int32);
}

}  // namespace shapewright::convert
