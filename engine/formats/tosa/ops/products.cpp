// Matrix products.
#include <algorithm>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// Of two stacks of matrices. TOSA's own op takes int8 and floats.
Result stacked_product(TosaFunction& to, Result a, Result b) {
  const sw::Shape shape{a->shape[0], a->shape[1], b->shape[2]};
  if (is_float(a->element)) {
    const Result zero = to.splat(0, a->element, 1);
    return to.cast(to.add({"matmul", {a, b, zero, zero}, "", float32, shape}), a->element);
  }
  if (is_byte(a->element) && is_byte(b->element))
    return to.add(
        {"matmul", {a, b, to.splat(0, a->element, 1), to.splat(0, b->element, 1)}, "", int32, shape});
  const Result terms = to.pointwise("mul", {to.reshape(a, {shape[0], shape[1], a->shape[2], 1}),
                                            to.reshape(b, {shape[0], 1, b->shape[1], shape[2]})});
  return to.reshape(to.along("reduce_sum", terms, 2), shape);
}

/// Where `a` is a transposed tensor that was flattened, as an image is before a dense layer, the rows of a
/// constant `b` are put in another order instead.
void absorb_transpose(TosaFunction& to, Result& a, Result& b) {
  if (a->name != "reshape" || a->operands[0]->name != "transpose" || !b->is_constant) return;
  const Result turned = a->operands[0];
  size_t first = 0;
  while (first < turned->rank() &&
         element_product(std::span(turned->shape).subspan(first)) != a->shape.back())
    ++first;
  while (first < turned->rank() && turned->shape[first] == 1 &&
         turned->numbers[first] == static_cast<int64_t>(first))
    ++first;
  const auto kept = static_cast<ptrdiff_t>(first);
  sw::Shape rows(turned->shape.begin() + kept, turned->shape.end());
  if (rows.empty() || rows.size() >= kLargestTosaRank || dynamic_count(rows) > 0 ||
      !std::ranges::equal(std::span(turned->numbers).first(first), ascending(0, kept)))
    return;
  rows.push_back(b->shape[1]);
  Integers order = ascending(0, std::ssize(rows));
  for (size_t axis = first; axis < turned->rank(); ++axis)
    order[turned->numbers[axis] - kept] = static_cast<int64_t>(axis) - kept;
  b = to.reshape(to.transpose(to.reshape(b, rows), order), b->shape);
  a = to.reshape(turned->operands[0], a->shape);
}

Results matmul(const Site& site) {
  return {matrix_product(site.to, site.operands[0], site.operands[1], site.output_shape())};
}

/// The zero points may be computed, as by `DynamicQuantizeLinear`, so their share is taken off afterwards.
Results integer_matmul(const Site& site) {
  TosaFunction& to = site.to;
  const Result a = site.operands[0];
  const Result b = site.operands[1];
  if (a->rank() < 2 || b->rank() < 2) throw sw::Error("it is lowered for matrices alone");
  Result sums = matrix_product(to, a, b, site.output_shape());
  Result rows = to.along("reduce_sum", to.cast(a, int32), a->rank() - 1);
  if (site.has(2)) {
    Result zero = to.cast(site.operands[2], int32);
    if (zero->rank() == 1) zero = to.reshape(zero, {zero->shape[0], 1});
    const Result columns = to.along("reduce_sum", to.cast(b, int32), b->rank() - 2);
    sums = to.pointwise("sub", {sums, to.pointwise("mul", {zero, columns})});
    rows = to.pointwise("sub", {rows, to.pointwise("mul", {zero, size_as_data(to, a->shape.back())})});
  }
  if (!site.has(3)) return {sums};
  return {to.pointwise("sub", {sums, to.pointwise("mul", {rows, to.cast(site.operands[3], int32)})})};
}

Results gemm(const Site& site) {
  TosaFunction& to = site.to;
  const auto factor = [&](size_t index, const char* flag) {
    const Result matrix = index == 0 ? site.operands[0] : site.weights();
    if (!site.flag(flag) || matrix->rank() < 2) return matrix;
    Integers order = ascending(0, std::ssize(matrix->shape));
    std::swap(order.back(), order.end()[-2]);
    return to.transpose(matrix, order);
  };
  const Result scaled =
      times(to, matrix_product(to, factor(0, "transA"), factor(1, "transB"), site.output_shape()),
            site.attribute("alpha", 1.0F));
  if (!site.has(2) || site.attribute("beta", 1.0F) == 0) return {scaled};
  return {to.pointwise("add", {scaled, times(to, site.operands[2], site.attribute("beta", 1.0F))})};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"MatMul", matmul}, {"Gemm", gemm}, {"MatMulInteger", integer_matmul},
};
// clang-format on

}  // namespace

/// TOSA's has exactly one batch axis, which does not broadcast.
Result matrix_product(TosaFunction& to, Result a, Result b, const sw::Shape& result) {
  const size_t own_axes = (a->rank() > 1 ? 1 : 0) + (b->rank() > 1 ? 1 : 0);
  if (a->rank() == 1) a = to.reshape(a, {1, a->shape[0]});
  if (b->rank() == 1) b = to.reshape(b, {b->shape[0], 1});
  const sw::Dim columns = b->shape.back();
  if (b->rank() == 2 && dynamic_count(a->shape) <= 1) {
    absorb_transpose(to, a, b);
    const sw::Dim rows = element_product(std::span(a->shape).first(a->rank() - 1));
    const Results operands{to.reshape(a, {1, rows, a->shape.back()}),
                           to.reshape(b, {1, b->shape[0], columns})};
    return to.reshape(stacked_product(to, operands[0], operands[1]), result);
  }
  const sw::Shape batch(result.begin(), result.end() - static_cast<ptrdiff_t>(own_axes));
  const auto stack = [&](Result matrices) {
    sw::Shape shape = batch;
    shape.insert(shape.end(), matrices->shape.end() - 2, matrices->shape.end());
    return to.reshape(to.broadcast(matrices, shape),
                      {element_product(batch), shape[batch.size()], shape.back()});
  };
  a = stack(a);
  return to.reshape(stacked_product(to, a, stack(b)), result);
}

std::span<const Lowering> product_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
