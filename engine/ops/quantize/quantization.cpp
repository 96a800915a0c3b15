// Into and out of quantised types, and the element-wise and moving ops that work on them.
#include <algorithm>

#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

/// There is one scale in all, one for each index of an axis, or one for each block of an axis.
void expect_scales_fit(const OpContext& op) {
  if (!op.has_shape(0) || !op.has_shape(1)) return;
  if (op.has_input(2) && op.has_shape(2)) {
    expect(eq(product(op.shape(1)), product(op.shape(2))), "the scales and zero points differ in number");
  }
  const int64_t block = op.int_attribute("block_size", 0);
  if (block <= 0 && ne(product(op.shape(1)), 1) != 1) return;
  Shape shape = op.shape(0);
  Expr& extent = shape[OpContext::axis(op.int_attribute("axis", 1), shape.size())];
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

void dynamic_quantize(OpContext& op) {
  op.set_type(0, Type::tensor(ElementType::uint8, op.type(0).shape));
  op.set_tensor(1, ElementType::float32, {});
  op.set_tensor(2, ElementType::uint8, {});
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

}  // namespace

void add_quantization_ops(OpRegistry& ops) {
  for (const std::string_view domain : {std::string_view(), kMicrosoftDomain}) {
    ops.add("QuantizeLinear", quantize, domain);
    ops.add("DequantizeLinear", dequantize, domain);
  }
  ops.add("DynamicQuantizeLinear", dynamic_quantize);
  ops.add_all({"QLinearLeakyRelu", "QLinearSigmoid"}, like_first_input, kMicrosoftDomain);
  ops.add_all({"QLinearAdd", "QLinearMul"}, quantized_binary, kMicrosoftDomain);
  ops.add("QLinearWhere", quantized_where, kMicrosoftDomain);
  ops.add("QLinearConcat", quantized_concat, kMicrosoftDomain);
  ops.add("GatherBlockQuantized", gather_quantized_blocks, kMicrosoftDomain);
}

}  // namespace shapewright
