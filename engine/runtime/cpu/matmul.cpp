// MatMul, Gemm, and the Einsum of two operands that is a matrix product in disguise.
#include "engine/ops/linear/einsum.h"
#include "engine/runtime/cpu/blas.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

bool matmul(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  View a = node.input(0);
  View b = node.input(1);
  const View c = node.output(0);
  // A vector is a matrix of one column on the right, and of one row on the left.
  Dims dims = c.dims();
  if (b.layout.rank() == 1) {
    b = node.steps.reshaped(b, {b.size(), 1});
    dims.push_back(1);
  }
  if (a.layout.rank() == 1) {
    a = node.steps.reshaped(a, {1, a.size()});
    dims.insert(dims.end() - 1, 1);
  }
  add_product(node.steps, c.with(Layout::dense(dims)), a, b);
  return true;
}

bool gemm(Lowering& node) {
  if (!node.has_tuned_floats() || node.input_dims(0).size() < 2) return false;
  const GemmAttributes form(node.op);
  const auto operand = [&](size_t index, bool is_transposed) {
    const View view = node.input(index);
    return is_transposed ? view.swapped_with_last(view.layout.rank() - 2) : view;
  };
  const View result = node.output(0);
  const float beta = node.op.has_input(2) ? form.beta : 0;
  if (beta != 0) node.steps.copy(result, node.input(2));
  add_product(node.steps, result, operand(0, form.left_transposed), operand(1, form.right_transposed),
              form.alpha, beta);
  return true;
}

using Labels = std::vector<size_t>;

size_t place_of(const Labels& labels, size_t label) {
  return static_cast<size_t>(std::ranges::find(labels, label) - labels.begin());
}

/// `view`, whose axes are `labels`, with the axes `batch` first and the rest merged into a matrix.
View as_matrices(SegmentBuilder& steps, const View& view, const Labels& labels, const Labels& batch,
                 const Labels& rows, const Labels& columns) {
  Labels order;
  Dims dims;
  for (const Labels* group : {&batch, &rows, &columns}) {
    if (group != &batch) dims.push_back(1);
    for (const size_t label : *group) {
      order.push_back(place_of(labels, label));
      if (group == &batch) dims.push_back(1);
      dims.back() *= view.dims()[order.back()];
    }
  }
  return steps.reshaped(view.with(view.layout.permuted(order)), dims);
}

bool einsum(Lowering& node) {
  if (!node.has_tuned_floats() || node.op.input_count() != 2) return false;
  const EinsumEquation equation = einsum_equation(node.op);
  const Labels& left = equation.inputs[0];
  const Labels& right = equation.inputs[1];
  Labels batch, rows, columns, inner;
  for (size_t label = 0; label < equation.sizes.size(); ++label) {
    const auto in_left = std::ranges::count(left, label);
    const auto in_right = std::ranges::count(right, label);
    const auto in_output = std::ranges::count(equation.output, label);
    if (in_left + in_right == 0) continue;
    if (in_left > 1 || in_right > 1 || in_left + in_right + in_output < 2) return false;
    if (in_output == 0 &&
        node.input_dims(0)[place_of(left, label)] != node.input_dims(1)[place_of(right, label)])
      return false;
    (in_output == 0 ? inner : in_right == 0 ? rows : in_left == 0 ? columns : batch).push_back(label);
  }
  const View a = as_matrices(node.steps, node.input(0), left, batch, rows, inner);
  const View b = as_matrices(node.steps, node.input(1), right, batch, inner, columns);
  Labels made = batch;
  made.insert(made.end(), rows.begin(), rows.end());
  made.insert(made.end(), columns.begin(), columns.end());
  Dims dims;
  for (const size_t label : made) dims.push_back(equation.sizes[label].offset());
  const View result = node.steps.temporary(a.element, dims);
  add_product(node.steps, as_matrices(node.steps, result, made, batch, rows, columns), a, b);
  Labels order;
  for (const size_t label : equation.output) order.push_back(place_of(made, label));
  node.set_output(0, result.with(result.layout.permuted(order)));
  return true;
}

}  // namespace

void add_matmul_kernels(TunedKernels& kernels) {
  kernels.insert({{"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matmul}});
}

}  // namespace shapewright::exec
