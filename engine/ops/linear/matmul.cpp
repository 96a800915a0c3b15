// Matrix products.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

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

void matmul(OpContext& op) { set_product(op, op.element(0), 1); }
void integer_matmul(OpContext& op) { set_product(op, ElementType::int32, 1); }

/// `[rows, depth]` by `[depth, columns]`. Either operand may be stored transposed.
struct Product {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool left_transposed = false;
  bool right_transposed = false;

  template <class T>
  void run(const T* left, const T* right, T* out) const {
    std::fill_n(out, rows * columns, 0);
    const int64_t step = right_transposed ? depth : 1;
    for (int64_t row = 0; row < rows; ++row, out += columns) {
      for (int64_t term = 0; term < depth; ++term) {
        const T factor = left[left_transposed ? term * rows + row : row * depth + term];
        const T* line = right + (right_transposed ? term : term * columns);
        for (int64_t column = 0; column < columns; ++column)
          out[column] = add(out[column], multiply(factor, line[column * step]));
      }
    }
  }
};

template <class T>
Body multiply_batches(Operands& operands, Slot<const T> left, Slot<const T> right) {
  Dims left_dims = operands.dims(0);
  Dims right_dims = operands.dims(1);
  Dims batch = operands.output_dims();
  batch.resize(batch.size() - (left_dims.size() > 1 ? 1 : 0) - (right_dims.size() > 1 ? 1 : 0));
  if (left_dims.size() == 1) left_dims.insert(left_dims.begin(), 1);
  if (right_dims.size() == 1) right_dims.push_back(1);
  const Product product{left_dims.end()[-2], left_dims.back(), right_dims.back()};
  const auto strides = [&](const Dims& dims) {
    return broadcast_strides({dims.data(), dims.size() - 2}, batch);
  };
  return [=, walk = Walk(batch, {strides(left_dims), strides(right_dims)}),
          output = operands.output<T>()](const Buffers& buffers) {
    walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      product.run(left(buffers) + at[0] * product.rows * product.depth,
                  right(buffers) + at[1] * product.depth * product.columns,
                  output(buffers) + index * product.rows * product.columns);
    });
  };
}

Body matmul_kernel(Operands& operands) {
  return real_or_integer(operands, [&]<class T>(T) {
    return multiply_batches(operands, operands.input<T>(0), operands.input<T>(1));
  });
}

/// Writes operand `index` less its zero point, of which the left may have one a row and the right one a
/// column.
Body subtract_zero_point(Operands& operands, size_t index, Slot<int64_t> centered) {
  const Dims dims = operands.dims(index);
  const bool has_zero = operands.op.has_input(index + 2);
  Dims zero_dims = has_zero ? operands.dims(index + 2) : Dims{};
  if (index == 0 && zero_dims.size() == 1) zero_dims.push_back(1);
  return [=, walk = Walk(dims, {broadcast_strides(zero_dims, dims)}), values = operands.input<int64_t>(index),
          zeros = operands.optional_input<int64_t>(index + 2, volume(zero_dims))](const Buffers& buffers) {
    walk.for_each([&](int64_t position, const Walk::Offsets& at) {
      centered(buffers)[position] = subtract(values(buffers)[position], zeros ? zeros(buffers)[at[0]] : 0);
    });
  };
}

Body integer_matmul_kernel(Operands& operands) {
  const auto left = operands.scratch<int64_t>(operands.count(0));
  const auto right = operands.scratch<int64_t>(operands.count(1));
  return in_turn({subtract_zero_point(operands, 0, left), subtract_zero_point(operands, 1, right),
                  multiply_batches<int64_t>(operands, {left.place}, {right.place})});
}

/// The rows and columns of a `Gemm`'s operand, after its transposition.
Shape gemm_matrix(OpContext& op, size_t index, bool transposed) {
  const bool is_row = index == 0 && op.has_shape(0) && op.shape(0).size() == 1;
  Shape shape = is_row ? Shape{1, op.shape(0)[0]} : shape_of_rank(op, index, 2);
  if (transposed) std::swap(shape[0], shape[1]);
  return shape;
}

void set_gemm(OpContext& op, ElementType element, size_t right_input, size_t bias_input) {
  op.set_element(0, element);
  const GemmAttributes stated(op);
  const Shape left = gemm_matrix(op, 0, stated.left_transposed);
  const Shape right = gemm_matrix(op, right_input, stated.right_transposed);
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
  const GemmAttributes stated(op);
  Shape shape = op.shape(0, 1, SIZE_MAX);
  if (stated.left_transposed && shape.size() > 1) std::swap(shape.back(), shape.end()[-2]);
  const Shape right = gemm_matrix(op, 1, stated.right_transposed);
  op.require_equal(std::exchange(shape.back(), right[1]), right[0], "the inner dimensions");
  if (op.has_input(2) && op.has_shape(2)) require_broadcasts_to(op, op.shape(2), shape);
  op.set_shape(0, shape);
}

template <class T>
Body gemm_in(Operands& operands, const GemmAttributes& stated) {
  const Dims dims = operands.output_dims();
  const Product product{dims.size() > 1 ? dims.end()[-2] : 1,
                        operands.dims(1)[stated.right_transposed ? 1 : 0], dims.back(),
                        stated.left_transposed, stated.right_transposed};
  const int64_t matrices = volume(dims) / (product.rows * product.columns);
  const T alpha = from_real<T>(stated.alpha);
  const T beta = from_real<T>(stated.beta);
  const bool has_bias = operands.op.has_input(2) && beta != 0;
  const Dims bias_dims = has_bias ? operands.dims(2) : Dims{};
  return [=, walk = Walk(dims, {broadcast_strides(bias_dims, dims)}), left = operands.input<T>(0),
          right = operands.input<T>(1), bias = has_bias ? operands.input<T>(2) : Slot<const T>{},
          output = operands.output<T>()](const Buffers& buffers) {
    T* out = output(buffers);
    const T* offsets = bias(buffers);
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
      product.run(left(buffers) + matrix * product.rows * product.depth, right(buffers),
                  out + matrix * product.rows * product.columns);
    }
    walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      out[index] = add(multiply(alpha, out[index]), offsets ? multiply(beta, offsets[at[0]]) : 0);
    });
  };
}

Body gemm_kernel(Operands& operands) {
  const GemmAttributes stated(operands.op);
  if (stated.alpha != std::trunc(stated.alpha) || stated.beta != std::trunc(stated.beta))
    return gemm_in<double>(operands, stated);  // integers too, truncated at the end
  return real_or_integer(operands, [&]<class T>(T) { return gemm_in<T>(operands, stated); });
}

/// Each row of input 0 meets those of the stacked matrices that its row of input 2 picks.
void grouped_matmul(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape rows = shape_of_rank(op, 0, 2);
  Shape matrices = shape_of_rank(op, 1, 3);
  if (GemmAttributes(op).right_transposed) std::swap(matrices[1], matrices[2]);
  const Shape picks = shape_of_rank(op, 2, 2);
  expect(eq(rows[1], matrices[1]), "the inner dimensions differ");
  expect(eq(rows[0], picks[0]), "its input and its indices differ in rows");
  expect_shape(op, 3, {matrices[0], matrices[2]});
  op.set_shape(0, {rows[0], picks[1], matrices[2]});
}

Body grouped_matmul_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const int64_t groups = operands.dims(1)[0];
  const Product product{1, operands.dims(0)[1], dims[2], false, GemmAttributes(operands.op).right_transposed};
  return [=, rows = operands.input<double>(0), matrices = operands.input<double>(1),
          picks = operands.input<int64_t>(2), bias = operands.optional_input<double>(3, groups * dims[2]),
          output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t pick = 0; pick < dims[0] * dims[1]; ++pick) {
      const int64_t group = picks(buffers)[pick];
      if (group < 0 || group >= groups)
        throw CannotRun{fmt::format("index {} is out of range for {} groups", group, groups)};
      double* out = output(buffers) + pick * product.columns;
      product.run(rows(buffers) + pick / dims[1] * product.depth,
                  matrices(buffers) + group * product.depth * product.columns, out);
      for (int64_t at = 0; bias && at < product.columns; ++at)
        out[at] += bias(buffers)[group * product.columns + at];
    }
  };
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

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant_of(double* matrix, int64_t order) {
  double determinant = 1;
  for (int64_t column = 0; column < order && determinant != 0; ++column) {
    double* top = matrix + column * order;
    double* pivot = top;
    for (double* row = top; row < matrix + order * order; row += order) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + order, pivot);
    determinant *= pivot != top ? -top[column] : top[column];
    for (double* row = top + order; row < matrix + order * order; row += order) {
      const double factor = row[column] / top[column];
      for (int64_t at = column; at < order; ++at) row[at] -= factor * top[at];
    }
  }
  return determinant;
}

Body determinant_kernel(Operands& operands) {
  const int64_t order = operands.dims(0).back();
  return [=, count = operands.output_count(), input = operands.input<double>(0),
          output = operands.output<double>(),
          matrix = operands.scratch<double>(order * order)](const Buffers& buffers) {
    for (int64_t index = 0; index < count; ++index) {
      std::copy_n(input(buffers) + index * order * order, order * order, matrix(buffers));
      output(buffers)[index] = determinant_of(matrix(buffers), order);
    }
  };
}

}  // namespace

GemmAttributes::GemmAttributes(const OpContext& op)
    : left_transposed(op.int_attribute("transA", 0) != 0),
      right_transposed(op.int_attribute("transB", 0) != 0),
      alpha(op.float_attribute("alpha", 1)),
      beta(op.float_attribute("beta", 1)) {}

OpList matmul_ops() {
  static constexpr Op kOps[] = {
      {"MatMul", matmul, matmul_kernel},
      {"MatMulInteger", integer_matmul, integer_matmul_kernel},
      {"QLinearMatMul", [](OpContext& op) { set_product(op, op.element(7), 3); }},
      {"Gemm", gemm, gemm_kernel},
      {"GroupedMatMul", grouped_matmul, grouped_matmul_kernel},
      {"Det", determinant, determinant_kernel},
      {"com.microsoft.DynamicQuantizeMatMul", matmul},
      {"com.microsoft.GemmFastGelu", matmul},
      {"com.microsoft.MatMulInteger16", integer_matmul},
      {"com.microsoft.MatMulIntegerToFloat", [](OpContext& op) { set_product(op, op.element(2), 1); }},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.FusedMatMulActivation", fused_matmul},
      {"com.microsoft.TransposeMatMul", fused_matmul},
      {"com.microsoft.MatMulNBits", packed_matmul},
      {"com.microsoft.MatMulBnb4", packed_matmul},
      {"com.microsoft.FusedGemm", [](OpContext& op) { set_gemm(op, op.element(0), 1, 2); }},
      {"com.microsoft.QGemm",
       [](OpContext& op) { set_gemm(op, op.has_input(8) ? op.element(8) : ElementType::float32, 3, 6); }},
      {"com.microsoft.Inverse", like_first_input},
  };
  return kOps;
}

}  // namespace shapewright
