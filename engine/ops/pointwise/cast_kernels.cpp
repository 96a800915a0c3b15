// Ops that change the element type: casts and quantization.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/numbers/rounded.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright::eval {
namespace {

Rounding rounding_of(const Operands& operands) {
  return {operands.op.int_attribute("saturate", 1) != 0,
          static_cast<Rounding::Power>(operands.choice("round_mode", {"up", "down", "nearest"}))};
}

Body copy_bits(Operands& operands) {
  const size_t size = byte_size(operands.output_element(), operands.output_dims());
  if (size != byte_size(operands.op.element(0), operands.dims(0)))
    throw CannotRun{"its types differ in width"};
  return [=](const Buffers& buffers) { std::memcpy(buffers.outputs[0], buffers.inputs[0], size); };
}

Body cast(Operands& operands) {
  const ElementType from = operands.op.element(0);
  const ElementType to = operands.output_element();
  if (from == to) return copy_bits(operands);
  return [=, count = operands.count(0), rounding = rounding_of(operands)](const Buffers& buffers) {
    convert(buffers.inputs[0], from, buffers.outputs[0], to, count, rounding);
  };
}

/// Which scale and zero point an element has: the only one, that of its index on an axis, or its block's.
class Granularity {
 public:
  explicit Granularity(Operands& operands) : lines_(Dims{operands.count(0)}, 0), block_(lines_.extent) {
    if (operands.count(1) == 1) return;
    lines_ = Lines(operands.dims(0), operands.axis(1));
    block_ = operands.op.int_attribute("block_size", 0);
    if (block_ < 0) throw CannotRun{"its block size is negative"};
    blocks_ = block_ > 0 ? (lines_.extent - 1) / block_ + 1 : 0;
    operands.require_count(1, block_ > 0 ? lines_.count() * blocks_ : lines_.extent);
  }

  int64_t parameter_of(int64_t element) const {
    const int64_t index = element / lines_.inner % lines_.extent;
    if (block_ == 0) return index;
    const int64_t outer = element / lines_.inner / lines_.extent;
    return (outer * blocks_ + index / block_) * lines_.inner + element % lines_.inner;
  }

 private:
  Lines lines_;
  int64_t block_;
  int64_t blocks_ = 1;
};

/// Applies `function(x, scale, zero point)` to each element.
template <class Function>
Body rescale(Operands& operands, Function function) {
  const Granularity granularity(operands);
  const int64_t count = operands.output_count();
  return [=, input = operands.input<double>(0, count), scales = operands.input<float>(1),
          zeros = operands.optional_input<double>(2, operands.count(1)),
          output = operands.output<double>(0, rounding_of(operands))](const Buffers& buffers) {
    const double* in = input(buffers);
    double* out = output(buffers);
    for (int64_t index = 0; index < count; ++index) {
      const int64_t at = granularity.parameter_of(index);
      out[index] = function(in[index], scales(buffers)[at], zeros ? zeros(buffers)[at] : 0);
    }
  };
}

/// The division is in `precision`, because its rounding decides ties.
double quotient(double x, float scale, ElementType precision) {
  return rounded_to(precision, rounded_to(precision, x) / rounded_to(precision, scale));
}

/// NaN becomes `low`.
double quantized(double x, float scale, double zero, double low, double high,
                 ElementType precision = ElementType::float32) {
  return std::fmin(std::fmax(std::nearbyint(quotient(x, scale, precision)) + zero, low), high);
}

/// From opset 23 it is that of the scale, unless an attribute says otherwise.
ElementType precision_of(const OpContext& op) {
  const bool is_narrow = op.opset() >= 23 && is_float(op.element(1)) && bit_width(op.element(1)) == 16;
  return element_attribute(op, "precision", is_narrow ? op.element(1) : ElementType::float32);
}

Body quantize(Operands& operands) {
  const ElementType element = operands.output_element();
  const ElementType precision = precision_of(operands.op);
  if (is_float(element)) {
    return rescale(operands, [=](double x, float scale, double zero) {
      return zero == 0 ? quotient(x, scale, precision) : quotient(x, scale, precision) + zero;  // -0 stays
    });
  }
  const auto low = static_cast<double>(least<int64_t>(element));
  const auto high = static_cast<double>(greatest<int64_t>(element));
  return rescale(operands, [=](double x, float scale, double zero) {
    return quantized(x, scale, zero, low, high, precision);
  });
}

Body dequantize(Operands& operands) {
  return rescale(operands,
                 [](double x, float scale, double zero) { return static_cast<float>(x - zero) * scale; });
}

Body quantize_dynamically(Operands& operands) {
  return [count = operands.count(0), input = operands.input<float>(0), output = operands.output<double>(0),
          scale_output = operands.output<float>(1),
          zero_output = operands.output<double>(2)](const Buffers& buffers) {
    const std::span values(input(buffers), count);
    float low = 0;
    float high = 0;
    for (const float x : values) {
      low = std::min(low, x);
      high = std::max(high, x);
    }
    const float scale = high == low ? 1 : (high - low) / 255;
    const double zero = quantized(-low, scale, 0, 0, 255);
    if (scale_output) *scale_output(buffers) = scale;
    if (zero_output) *zero_output(buffers) = zero;
    if (output)
      std::ranges::transform(values, output(buffers),
                             [&](float x) { return quantized(x, scale, zero, 0, 255); });
  };
}

}  // namespace

void add_cast_kernels(KernelTable& kernels) {
  kernels.add("Cast", cast);
  kernels.add("CastLike", cast);
  kernels.add("BitCast", copy_bits, Accepts::fixed_width);
  kernels.add("QuantizeLinear", quantize);
  kernels.add("DequantizeLinear", dequantize);
  kernels.add("DynamicQuantizeLinear", quantize_dynamically);
}

}  // namespace shapewright::eval
