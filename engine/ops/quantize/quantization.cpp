// Into and out of quantised types, and the element-wise and moving ops that work on them.
#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/numbers/rounded.h"
#include "engine/ops/quantize/granularity.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// Both count only where there are several scales.
size_t scaled_axis(const OpContext& op) { return axis_attribute(op, 1, op.shape(0).size()); }
int64_t block_size(const OpContext& op) { return op.int_attribute("block_size", 0); }

/// There is one scale in all, one for each index of an axis, or one for each block of an axis.
void expect_scales_fit(const OpContext& op) {
  if (!op.has_shape(0) || !op.has_shape(1)) return;
  if (op.has_input(2) && op.has_shape(2)) {
    expect(eq(product(op.shape(1)), product(op.shape(2))), "the scales and zero points differ in number");
  }
  const int64_t block = block_size(op);
  if (block <= 0 && ne(product(op.shape(1)), 1) != 1) return;
  Shape shape = op.shape(0);
  Expr& extent = shape[scaled_axis(op)];
  if (block <= 0) return expect_shape(op, 1, {extent});
  extent = ceil_div(extent, block);
  expect_shape(op, 1, shape);
}

void set_converted(OpContext& op, ElementType unless_stated) {
  op.set_type(0, Type::tensor(element_attribute(op, "output_dtype", unless_stated), op.type(0).shape));
  expect_scales_fit(op);
}

void quantize(OpContext& op) { set_converted(op, op.has_input(2) ? op.element(2) : ElementType::uint8); }
void dequantize(OpContext& op) { set_converted(op, op.element(1)); }

int64_t parameter_of(int64_t element, const Granularity& granularity) {
  const auto [outer, extent, inner, block, blocks] = granularity;
  const int64_t index = element / inner % extent;
  return block == 0 ? index : (element / inner / extent * blocks + index / block) * inner + element % inner;
}

/// Applies `function(x, scale, zero point)` to each element.
template <class Function>
Body rescale(Operands& operands, Function function) {
  const Granularity granularity = granularity_of(operands.op);
  const int64_t count = operands.output_count();
  return [=, input = operands.input<double>(0, count), scales = operands.input<float>(1),
          zeros = operands.optional_input<double>(2, operands.count(1)),
          output = operands.output<double>(0, operands.rounding())](const Buffers& buffers) {
    const double* in = input(buffers);
    double* out = output(buffers);
    for (int64_t index = 0; index < count; ++index) {
      const int64_t at = parameter_of(index, granularity);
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

Body quantize_kernel(Operands& operands) {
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

Body dequantize_kernel(Operands& operands) {
  return rescale(operands,
                 [](double x, float scale, double zero) { return static_cast<float>(x - zero) * scale; });
}

void dynamic_quantize(OpContext& op) {
  op.set_type(0, Type::tensor(ElementType::uint8, op.type(0).shape));
  op.set_tensor(1, ElementType::float32, {});
  op.set_tensor(2, ElementType::uint8, {});
}

Body dynamic_quantize_kernel(Operands& operands) {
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

// In the QLinear ops each operand is followed by its scale and its zero point.

void quantized_binary(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_shape(0, broadcast(op, op.shape(0), op.shape(3)));
}

void quantized_where(OpContext& op) {
  op.set_element(0, op.element(1));
  op.set_shape(0, broadcast(op, broadcast(op, op.shape(0), op.shape(1)), op.shape(4)));
}

void quantized_concat(OpContext& op) {
  op.set_element(0, op.element(1));
  Shape shape = op.shape(2);
  const size_t joined = OpContext::axis(op.int_attribute("axis"), shape.size());
  for (size_t index = 5; index < op.input_count(); index += 3) {
    const Shape other = shape_of_rank(op, index, shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = axis == joined ? shape[axis] + other[axis]
                                   : op.require_equal(shape[axis], other[axis], "the operands' dimensions");
    }
  }
  op.set_shape(0, shape);
}

void gather_quantized_blocks(OpContext& op) {
  op.set_element(0, op.element(2));
  Shape shape = op.shape(0, 1, SIZE_MAX);
  const auto axis =
      static_cast<std::ptrdiff_t>(OpContext::axis(op.int_attribute("gather_axis", 0), shape.size()));
  shape.insert(shape.erase(shape.begin() + axis), op.shape(1).begin(), op.shape(1).end());
  if (op.element(0) == ElementType::unknown) throw Undetermined{"the type of its table is not known"};
  // Bytes hold several elements each along the last axis.
  if (op.element(0) == ElementType::uint8 && !shape.empty()) {
    shape.back() *= std::max<int64_t>(8 / positive_attribute(op, "bits", 4), 1);
  }
  op.set_shape(0, shape);
}

/// Reads the integers of an input in place, since a table is large. Those of fewer bits than a byte start at
/// its lowest.
struct PackedIntegers {
  PackedIntegers(const OpContext& op, size_t index)
      : input(index),
        bits(op.element(index) == ElementType::uint8 ? op.int_attribute("bits", 4)
                                                     : bit_width(op.element(index))),
        is_signed(is_signed_integer(op.element(index))) {
    if (!is_integer(op.element(index)) || bit_width(op.element(index)) > 8 ||
        (bits != 2 && bits != 4 && bits != 8))
      throw CannotRun{"its table and zero points must be integers of 2, 4 or 8 bits"};
  }

  int operator()(const Buffers& buffers, int64_t index) const {
    const int field = std::to_integer<int>(buffers.inputs[input][index * bits / 8]) >> (index * bits % 8) &
                      ((1 << bits) - 1);
    return is_signed && field >= 1 << (bits - 1) ? field - (1 << bits) : field;
  }

  size_t input;
  int64_t bits;
  bool is_signed;
};

Body gather_quantized_blocks_kernel(Operands& operands) {
  const OpContext& op = operands.op;
  const PackedIntegers table(op, 0);
  const int64_t per_element = bit_width(op.element(0)) / table.bits;
  Dims dims = operands.dims(0);
  dims.back() *= per_element;
  const size_t gathered = OpContext::axis(op.int_attribute("gather_axis", 0), dims.size());
  const size_t scaled = OpContext::axis(op.int_attribute("quantize_axis", 1), dims.size());
  if (op.element(0) == ElementType::uint8 && (gathered != 0 || scaled + 1 != dims.size() || scaled == 0))
    throw CannotRun{"a table of bytes is gathered on its first axis, and quantised on its last"};
  const Lines rows(dims, gathered);
  const Lines lines(dims, scaled);
  const int64_t block = positive_attribute(op, "block_size", 128);
  const int64_t blocks = (lines.extent - 1) / block + 1;
  // The zero points of each line start on an element.
  const int64_t points = (blocks + per_element - 1) / per_element;
  if (op.has_input(3) && op.element(3) != op.element(0))
    throw CannotRun{"its table and zero points differ in type"};
  if (op.has_input(3)) operands.require_count(3, lines.count() * points);
  const auto zeros = op.has_input(3) ? std::optional(PackedIntegers(op, 3)) : std::nullopt;
  const int middle = op.element(0) == ElementType::uint8 ? 1 << (table.bits - 1) : 0;
  return [=, picks = operands.count(1), indices = operands.input<int64_t>(1),
          scales = operands.input<float>(2, lines.count() * blocks),
          output = operands.output<float>()](const Buffers& buffers) {
    float* out = output(buffers);
    for (int64_t pick = 0; pick < rows.outer * picks; ++pick) {
      const int64_t first = (pick / picks * rows.extent +
                             checked_index(indices(buffers)[pick % picks], rows.extent, gathered)) *
                            rows.inner;
      for (int64_t at = first; at < first + rows.inner; ++at) {
        const auto place = [&](int64_t count) {
          return (at / lines.inner / lines.extent * count + at / lines.inner % lines.extent / block) *
                     lines.inner +
                 at % lines.inner;
        };
        const int zero = zeros ? (*zeros)(buffers, place(points * per_element)) : middle;
        *out++ = static_cast<float>(table(buffers, at) - zero) * scales(buffers)[place(blocks)];
      }
    }
  };
}

}  // namespace

Granularity granularity_of(ConcreteContext& op) {
  Operands operands(op);
  if (operands.count(1) == 1) return {1, operands.count(0), 1, operands.count(0), 1};
  const Lines lines(operands.dims(0), scaled_axis(op));
  const int64_t block = block_size(op);
  if (block < 0) throw CannotRun{"its block size is negative"};
  const int64_t blocks = block > 0 ? (lines.extent - 1) / block + 1 : 0;
  operands.require_count(1, block > 0 ? lines.count() * blocks : lines.extent);
  return {lines.outer, lines.extent, lines.inner, block, blocks};
}

OpList quantization_ops() {
  static constexpr Op kOps[] = {
      {"QuantizeLinear", quantize, quantize_kernel},
      {"DequantizeLinear", dequantize, dequantize_kernel},
      {"DynamicQuantizeLinear", dynamic_quantize, dynamic_quantize_kernel},
      {"com.microsoft.QuantizeLinear", quantize},
      {"com.microsoft.DequantizeLinear", dequantize},
      {"com.microsoft.QLinearLeakyRelu", like_first_input},
      {"com.microsoft.QLinearSigmoid", like_first_input},
      {"com.microsoft.QLinearAdd", quantized_binary},
      {"com.microsoft.QLinearMul", quantized_binary},
      {"com.microsoft.QLinearWhere", quantized_where},
      {"com.microsoft.QLinearConcat", quantized_concat},
      {"com.microsoft.GatherBlockQuantized", gather_quantized_blocks, gather_quantized_blocks_kernel},
  };
  return kOps;
}

}  // namespace shapewright
