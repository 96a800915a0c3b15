// The terms of products of matrices, at rank 2.
#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

struct Product {
  Product(TermContext& op, bool is_left_transposed, bool is_right_transposed)
      : left(op.input(0, op.common_type(is_float), 2, 2)),
        right(op.input(1, left->type, 2, 2)),
        turns_left(is_left_transposed),
        turns_right(is_right_transposed),
        shape{left->shape[turns_left ? 1 : 0], right->shape[turns_right ? 0 : 1]} {
    op.require(eq(left->shape[turns_left ? 0 : 1], right->shape[turns_right ? 1 : 0]));
  }

  ElementTerm operator()(const Index& index) const {
    return sum({left->shape[turns_left ? 0 : 1]}, [index, *this](const Index& at) {
      return read(left, turns_left ? Index{at[0], index[0]} : Index{index[0], at[0]}) *
             read(right, turns_right ? Index{index[1], at[0]} : Index{at[0], index[1]});
    });
  }

  TensorRef left;
  TensorRef right;
  bool turns_left;
  bool turns_right;
  Shape shape;
};

void matmul(TermContext& op) {
  const Product product(op, false, false);
  op.set_result(product.left->type, product.shape, product);
}

void gemm(TermContext& op) {
  const bool turns_left = op.flag("transA", false);
  const Product product(op, turns_left, op.flag("transB", false));
  const Expr type = product.left->type;
  const TensorRef alpha = op.real("alpha", type, 1);
  const TensorRef beta = op.real("beta", type, 1);
  const TensorRef bias = op.has_input(2) ? op.input(2, type, 0, 2) : nullptr;
  op.require(bias ? fits(bias->shape, product.shape) : ge(op.opset(), 11));
  op.set_result(type, product.shape, [=](const Index& index) {
    const ElementTerm scaled = read(alpha, {}) * product(index);
    return bias ? scaled + read(beta, {}) * read_broadcast(bias, product.shape, index) : scaled;
  });
}

}  // namespace

std::span<const OpTerm> linear_terms() {
  static constexpr OpTerm kTerms[] = {
      {"MatMul", matmul, OpTerm::reals, OpTerm::of_matrices},
      {"Gemm", gemm, OpTerm::reals, OpTerm::plain, 7},
  };
  return kTerms;
}

}  // namespace shapewright::terms
