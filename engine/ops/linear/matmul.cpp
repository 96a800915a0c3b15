// Matrix products.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<std::ptrdiff_t>(std::ssize(shape), 2)};
}

/// The shape of NumPy's `matmul`, with its requirements.
Shape matmul_shape(OpContext& op, const Shape& left, const Shape& right) {
  if (left.empty() || right.empty()) throw CannotRun{"a scalar is no operand of a matrix product"};
  const auto complaint = [&] {
    return fmt::format("cannot multiply {} by {}: the inner dimensions differ", to_string(left),
                       to_string(right));
  };
  const Expr inner = right.size() == 1 ? right[0] : right.end()[-2];
  op.require(eq(left.back(), inner), complaint);
  Shape shape = broadcast(op, batch_of(left), batch_of(right));
  if (left.size() > 1) shape.push_back(left.end()[-2]);
  if (right.size() > 1) shape.push_back(right.back());
  return shape;
}

void set_product(OpContext& op, ElementType element, size_t right) {
  op.set_element(0, element);
  op.set_shape(0, matmul_shape(op, op.shape(0), op.shape(right)));
}

/// The rows and columns of a `Gemm`'s operand, after its transposition.
Shape gemm_matrix(OpContext& op, size_t index, std::string_view transposed) {
  const bool is_row = index == 0 && op.has_shape(0) && op.shape(0).size() == 1;
  Shape shape = is_row ? Shape{1, op.shape(0)[0]} : shape_of_rank(op, index, 2);
  if (op.int_attribute(transposed, 0) != 0) std::swap(shape[0], shape[1]);
  return shape;
}

void set_gemm(OpContext& op, ElementType element, size_t right_input, size_t bias_input) {
  op.set_element(0, element);
  const Shape left = gemm_matrix(op, 0, "transA");
  const Shape right = gemm_matrix(op, right_input, "transB");
  op.require_equal(left[1], right[0], "the inner dimensions");
  const Shape shape{left[0], right[1]};
  if (op.has_input(bias_input) && op.has_shape(bias_input)) {
    require_broadcasts_to(op, op.shape(bias_input), shape);
  }
  op.set_shape(0, shape);
}

/// From opset 29 the left operand has any rank, and its leading axes are kept.
void gemm(OpContext& op) {
  if (op.opset() < 29) return set_gemm(op, op.element(0), 1, 2);
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0, 1, SIZE_MAX);
  if (op.int_attribute("transA", 0) != 0 && shape.size() > 1) std::swap(shape.back(), shape.end()[-2]);
  const Shape right = gemm_matrix(op, 1, "transB");
  op.require_equal(std::exchange(shape.back(), right[1]), right[0], "the inner dimensions");
  if (op.has_input(2) && op.has_shape(2)) require_broadcasts_to(op, op.shape(2), shape);
  op.set_shape(0, shape);
}

/// Each row of input 0 meets those of the stacked matrices that its row of input 2 picks.
void grouped_matmul(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape rows = shape_of_rank(op, 0, 2);
  Shape matrices = shape_of_rank(op, 1, 3);
  if (op.int_attribute("transB", 0) != 0) std::swap(matrices[1], matrices[2]);
  const Shape picks = shape_of_rank(op, 2, 2);
  expect(eq(rows[1], matrices[1]), "the inner dimensions differ");
  expect(eq(rows[0], picks[0]), "its input and its indices differ in rows");
  expect_shape(op, 3, {matrices[0], matrices[2]});
  op.set_shape(0, {rows[0], picks[1], matrices[2]});
}

Shape fused_operand(const OpContext& op, size_t index, const char* transposed, const char* batch_transposed) {
  Shape shape = op.shape(index);
  if (op.int_attribute(batch_transposed, 0) != 0) {
    shape = op.shape(index, 3, SIZE_MAX);
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  }
  if (op.int_attribute(transposed, 0) != 0 && shape.size() >= 2) std::swap(shape.back(), shape.end()[-2]);
  return shape;
}

void fused_matmul(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_shape(0, matmul_shape(op, fused_operand(op, 0, "transA", "transBatchA"),
                               fused_operand(op, 1, "transB", "transBatchB")));
}

/// The weights are packed, so their shape is in the attributes.
void packed_matmul(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape weights{positive_attribute(op, "K"), positive_attribute(op, "N")};
  op.set_shape(0, matmul_shape(op, op.shape(0), weights));
}

void determinant(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& shape = op.shape(0, 2, SIZE_MAX);
  op.require_equal(shape.back(), shape.end()[-2], "the rows and columns");
  op.set_shape(0, batch_of(shape));
}

}  // namespace

void add_matmul_ops(OpRegistry& ops) {
  const auto plain = [](OpContext& op) { set_product(op, op.element(0), 1); };
  const auto to_int32 = [](OpContext& op) { set_product(op, ElementType::int32, 1); };
  ops.add("MatMul", plain);
  ops.add("MatMulInteger", to_int32);
  ops.add("QLinearMatMul", [](OpContext& op) { set_product(op, op.element(7), 3); });
  ops.add("Gemm", gemm);
  ops.add("GroupedMatMul", grouped_matmul);
  ops.add("Det", determinant);

  ops.add_all({"DynamicQuantizeMatMul", "GemmFastGelu"}, plain, kMicrosoftDomain);
  ops.add("MatMulInteger16", to_int32, kMicrosoftDomain);
  ops.add(
      "MatMulIntegerToFloat", [](OpContext& op) { set_product(op, op.element(2), 1); }, kMicrosoftDomain);
  ops.add_all({"FusedMatMul", "FusedMatMulActivation", "TransposeMatMul"}, fused_matmul, kMicrosoftDomain);
  ops.add_all({"MatMulNBits", "MatMulBnb4"}, packed_matmul, kMicrosoftDomain);
  ops.add(
      "FusedGemm", [](OpContext& op) { set_gemm(op, op.element(0), 1, 2); }, kMicrosoftDomain);
  ops.add(
      "QGemm",
      [](OpContext& op) { set_gemm(op, op.has_input(8) ? op.element(8) : ElementType::float32, 3, 6); },
      kMicrosoftDomain);
  ops.add("Inverse", like_first_input, kMicrosoftDomain);
}

}  // namespace shapewright
