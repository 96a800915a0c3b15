// Matrix products and other contractions, as plain loops.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/linear/einsum.h"
#include "engine/ops/registry.h"

namespace shapewright::eval {
namespace {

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

/// Sums and products wrap alike in signed and unsigned integers.
template <class Prepare>
Body real_or_integer(Operands& operands, const Prepare& prepare) {
  return is_float(operands.op.element(0)) ? prepare(double{}) : prepare(int64_t{});
}

Body matmul(Operands& operands) {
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

Body integer_matmul(Operands& operands) {
  const auto left = operands.scratch<int64_t>(operands.count(0));
  const auto right = operands.scratch<int64_t>(operands.count(1));
  return in_turn({subtract_zero_point(operands, 0, left), subtract_zero_point(operands, 1, right),
                  multiply_batches<int64_t>(operands, {left.place}, {right.place})});
}

template <class T>
Body gemm_in(Operands& operands) {
  const OpContext& op = operands.op;
  const Dims dims = operands.output_dims();
  const bool right_transposed = op.int_attribute("transB", 0) != 0;
  const Product product{dims.size() > 1 ? dims.end()[-2] : 1, operands.dims(1)[right_transposed ? 1 : 0],
                        dims.back(), op.int_attribute("transA", 0) != 0, right_transposed};
  const int64_t matrices = volume(dims) / (product.rows * product.columns);
  const T alpha = from_real<T>(op.float_attribute("alpha", 1));
  const T beta = from_real<T>(op.float_attribute("beta", 1));
  const bool has_bias = op.has_input(2) && beta != 0;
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

Body gemm(Operands& operands) {
  for (const char* name : {"alpha", "beta"}) {
    const float factor = operands.op.float_attribute(name, 1);
    if (factor != std::trunc(factor)) return gemm_in<double>(operands);  // integers too, truncated at the end
  }
  return real_or_integer(operands, [&]<class T>(T) { return gemm_in<T>(operands); });
}

Body grouped_matmul(Operands& operands) {
  const Dims dims = operands.output_dims();
  const int64_t groups = operands.dims(1)[0];
  const Product product{1, operands.dims(0)[1], dims[2], false, operands.op.int_attribute("transB", 0) != 0};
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

/// How far a tensor's offset moves for one step of each label.
Dims label_strides(const Dims& dims, std::span<const size_t> labels, size_t label_count) {
  const Dims strides = strides_of(dims);
  Dims by_label(label_count);
  for (size_t axis = 0; axis < dims.size(); ++axis)
    by_label[labels[axis]] += dims[axis] == 1 ? 0 : strides[axis];
  return by_label;
}

/// Visits every assignment of the labels, a line along the longest label at a time.
template <class T>
Body einsum_in(Operands& operands) {
  const EinsumEquation equation = einsum_equation(operands.op);
  Dims sizes = constants_of(equation.sizes).value_or(Dims{});
  sizes.push_back(1);  // so that there is a longest
  const auto longest = static_cast<size_t>(std::ranges::max_element(sizes) - sizes.begin());
  const int64_t length = std::exchange(sizes[longest], 1);
  std::vector<std::pair<Slot<const T>, Dims>> inputs;
  inputs.reserve(equation.inputs.size());
  for (size_t index = 0; index < equation.inputs.size(); ++index) {
    inputs.emplace_back(operands.input<T>(index),
                        label_strides(operands.dims(index), equation.inputs[index], sizes.size()));
  }
  return [=, output_strides = label_strides(operands.output_dims(), equation.output, sizes.size()),
          lines = volume(sizes), count = operands.output_count(), output = operands.output<T>(),
          scratch = operands.scratch<T>(length)](const Buffers& buffers) {
    std::fill_n(output(buffers), count, 0);
    T* terms = scratch(buffers);
    for (int64_t line = 0; line < lines; ++line) {
      std::fill_n(terms, length, 1);
      for (const auto& [input, strides] : inputs) {
        const T* in = input(buffers) + offset_of(line, sizes, strides);
        for (int64_t at = 0; at < length; ++at) terms[at] = multiply(terms[at], in[at * strides[longest]]);
      }
      T* out = output(buffers) + offset_of(line, sizes, output_strides);
      for (int64_t at = 0; at < length; ++at, out += output_strides[longest]) *out = add(*out, terms[at]);
    }
  };
}

Body einsum(Operands& operands) {
  return real_or_integer(operands, [&]<class T>(T) { return einsum_in<T>(operands); });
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

Body determinant(Operands& operands) {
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

Body pairwise_distances(Operands& operands) {
  const Dims dims = operands.output_dims();
  const int64_t depth = operands.count(0) / dims[0];
  const bool root = operands.choice("metric", {"sqeuclidean", "euclidean"}) == 1;
  return [=, left = operands.input<double>(0), right = operands.input<double>(1, dims[1] * depth),
          output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t pair = 0; pair < dims[0] * dims[1]; ++pair) {
      const double* a = left(buffers) + pair / dims[1] * depth;
      const double* b = right(buffers) + pair % dims[1] * depth;
      double sum = 0;
      for (int64_t at = 0; at < depth; ++at) sum += (a[at] - b[at]) * (a[at] - b[at]);
      output(buffers)[pair] = root ? std::sqrt(sum) : sum;
    }
  };
}

}  // namespace

void add_matmul_kernels(KernelTable& kernels) {
  kernels.add("MatMul", matmul);
  kernels.add("MatMulInteger", integer_matmul);
  kernels.add("Gemm", gemm);
  kernels.add("GroupedMatMul", grouped_matmul);
  kernels.add("Einsum", einsum);
  kernels.add("Det", determinant);
  kernels.add("CDist", pairwise_distances, Accepts::numbers, kMicrosoftDomain);
}

}  // namespace shapewright::eval
