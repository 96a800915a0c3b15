// MatMul, Gemm, and the Einsum of two operands that is a matrix product in disguise.
#include "engine/ops/linear/einsum.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/product.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/quantized/products.h"
#include "engine/runtime/cpu/transformer/attention.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec {
namespace {

/// On the side where `steps` works.
View multiplied(SegmentBuilder& steps, const View& a, const View& b) {
  if (!steps.works_on_device) return add_product(steps, a, b);
  const View c = steps.temporary(a.element, product_dims(a, b));
  gpu::add_product(steps, c, a, b, 1, 0);
  return c;
}

View transposed_if(bool is_transposed, const View& view) {
  return is_transposed && view.layout.rank() > 1 ? view.swapped_with_last(view.layout.rank() - 2) : view;
}

/// Inputs 0 and 1. A vector is a matrix of one column on the right, and of one row on the left.
View product_of_inputs(Lowering& node, bool transposes_a, bool transposes_b) {
  SegmentBuilder& steps = node.steps;
  if (auto result = multiply_dequantized(node, transposes_a, transposes_b)) return *result;
  View a = transposed_if(transposes_a, node.input(0));
  if (a.layout.rank() == 1) a = steps.reshaped(a, {1, a.size()});
  const auto arrange = [&](SegmentBuilder& builder, const View& b) {
    return b.layout.rank() == 1 ? builder.reshaped(b, {b.size(), 1}) : transposed_if(transposes_b, b);
  };
  if (steps.works_on_device) return multiplied(steps, a, arrange(steps, node.input(1)));
  Dims dims = node.input_dims(1);
  if (transposes_b) std::ranges::reverse(dims);
  return add_product(node, a, node.required(1), dims, arrange);
}

bool matmul(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  const std::optional<View> attention = attend_if_spelled_out(node);
  return set_result(node, attention ? *attention : product_of_inputs(node, false, false));
}

View scaled(SegmentBuilder& steps, const View& view, float factor) {
  return factor == 1 ? view : add_map(steps, Map::multiply, {view, steps.scalar(factor)});
}

View gemm_on_host(Lowering& node) {
  const GemmAttributes form(node.op);
  SegmentBuilder& steps = node.steps;
  const bool has_bias = node.op.has_input(2) && form.beta != 0;
  const View bias = has_bias ? scaled(steps, node.input(2), form.beta) : steps.scalar(0);
  const View product =
      scaled(steps, product_of_inputs(node, form.left_transposed, form.right_transposed), form.alpha);
  return has_bias ? add_map(steps, Map::add, {product, bias}) : product;
}

bool gemm(Lowering& node) {
  if (!node.has_tuned_floats() || node.input_dims(0).size() < 2) return false;
  if (!node.steps.works_on_device) return set_result(node, gemm_on_host(node));
  const GemmAttributes form(node.op);
  const View result = node.output(0);
  const float beta = node.op.has_input(2) ? form.beta : 0;
  if (beta != 0) node.steps.copy(result, node.input(2));
  gpu::add_product(node.steps, result, transposed_if(form.left_transposed, node.input(0)),
                   transposed_if(form.right_transposed, node.input(1)), form.alpha, beta);
  return true;
}

bool fused_gemm(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (node.op.has_attribute(name)) parameters.push_back(node.op.float_attribute(name));
  }
  return set_result(node, add_fused_activation(node, gemm_on_host(node), parameters));
}

bool fused_matmul(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  refuse_attributes(node, {"transBatchA", "transBatchB"});
  const GemmAttributes form(node.op);
  return set_result(
      node,
      scaled(node.steps, product_of_inputs(node, form.left_transposed, form.right_transposed), form.alpha));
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
  const View result = node.steps.reshaped(multiplied(node.steps, a, b), dims);
  Labels order;
  for (const size_t label : equation.output) order.push_back(place_of(made, label));
  return set_result(node, result.with(result.layout.permuted(order)));
}

}  // namespace

void add_fused_matmul_kernels(TunedKernels& kernels) {
  kernels.insert({{"com.microsoft.FusedGemm", fused_gemm},
                  {"com.microsoft.FusedMatMul", fused_matmul},
                  {"com.microsoft.TransposeMatMul", fused_matmul}});
}

void add_matmul_kernels(TunedKernels& kernels) {
  kernels.insert({{"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matmul}});
}

}  // namespace shapewright::exec
