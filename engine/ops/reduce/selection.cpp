// Ops that pick elements by their values, so that a size of the result depends on data.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/symbolic/contents.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void top_k(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_element(1, ElementType::int64);
  Shape shape = op.shape(0);
  Expr& extent = shape[OpContext::axis(op.int_attribute("axis", -1), shape.size())];
  if (const auto k = op.opset() >= 10 ? scalar_operand(op, 1) : op.int_attribute("k")) {
    op.require(ge(*k, 0) && le(*k, extent),
               [&] { return fmt::format("cannot take the top {} of {}", to_string(*k), to_string(extent)); });
    extent = *k;
  } else {
    extent = op.fresh_size(Freshness::data, 0, extent);
  }
  op.set_shape(0, shape);
  op.set_shape(1, shape);
}

/// Whether each element of a value is other than 0, if they are the same in every run.
std::optional<std::vector<bool>> constant_truths(const Value& value) {
  std::vector<bool> truths;
  if (const Tensor* data = value.constant.get(); data && is_readable(data->element)) {
    for (int64_t index = 0; index < data->size(); ++index) truths.push_back(data->real(index) != 0);
    return truths;
  }
  if (!value.contents) return std::nullopt;
  for (const Element& element : *value.contents) {
    if (!real_of(element)) return std::nullopt;
    truths.push_back(element.numerator != 0);
  }
  return truths;
}

/// Whether a value that repeats one constant is other than 0. Exporters write `arange` as `NonZero` of ones.
std::optional<bool> uniform_truth(const Value& value) {
  const Node* producer = value.producer;
  if (producer && producer->is("ConstantOfShape")) {
    if (!producer->find_attribute("value")) return false;
    const auto* fill = producer->attribute<std::shared_ptr<const Tensor>>("value");
    if (fill && (*fill)->size() == 1 && is_readable((*fill)->element)) return (*fill)->real(0) != 0;
  } else if (producer && producer->is("Expand") && producer->input(0)) {
    const auto truths = constant_truths(*producer->input(0));
    if (truths && truths->size() == 1) return truths->front();
  }
  return std::nullopt;
}

/// How many of the first `most` elements of an input are not 0. A count that is known is stated as both
/// bounds, so the executor still leaves it to the kernel.
Expr count_nonzero(OpContext& op, size_t index, Expr most) {
  const Value& value = *op.node().input(index);
  std::optional<Expr> count;
  if (const auto truth = uniform_truth(value)) {
    count = *truth ? most : 0;
  } else if (const auto truths = constant_truths(value); truths && most.is_constant()) {
    count = std::count(truths->begin(), truths->begin() + std::min(std::ssize(*truths), most.offset()), true);
  }
  return op.fresh_size(Freshness::data, count.value_or(0), count.value_or(most));
}

void non_zero(OpContext& op) {
  if (!op.has_shape(0)) {
    return op.set_tensor(0, ElementType::int64,
                         {op.fresh_size(Freshness::unknown, 1), op.fresh_size(Freshness::data)});
  }
  const Shape& shape = op.shape(0);
  // ONNX Runtime treats a scalar as a vector of one element.
  op.set_tensor(0, ElementType::int64, {max(std::ssize(shape), 1), count_nonzero(op, 0, product(shape))});
}

/// The input as the op sees it, flattened unless it has an `axis`, and that axis.
std::pair<Shape, size_t> along_optional_axis(OpContext& op) {
  if (op.has_attribute("axis"))
    return {op.shape(0), OpContext::axis(op.int_attribute("axis"), op.shape(0).size())};
  return {{op.has_shape(0) ? product(op.shape(0)) : op.fresh_size(Freshness::unknown)}, 0};
}

void compress(OpContext& op) {
  op.set_element(0, op.element(0));
  auto [shape, axis] = along_optional_axis(op);
  const Expr flags = op.has_shape(1) ? product(op.shape(1)) : op.fresh_size(Freshness::unknown);
  shape[axis] = count_nonzero(op, 1, min(shape[axis], flags));
  op.set_shape(0, shape);
}

/// Outputs: the values, where each first occurs, the value of each position, and how often each occurs.
void unique(OpContext& op) {
  op.set_element(0, op.element(0));
  for (size_t output = 1; output < 4; ++output) op.set_element(output, ElementType::int64);
  auto [shape, axis] = along_optional_axis(op);
  const Expr extent = shape[axis];
  shape[axis] = op.fresh_size(Freshness::data, min(extent, 1), extent);
  op.set_shape(0, shape);
  op.set_shape(1, {shape[axis]});
  op.set_shape(2, {extent});
  op.set_shape(3, {shape[axis]});
}

void non_max_suppression(OpContext& op) {
  op.set_element(0, ElementType::int64);
  const Shape scores = shape_of_rank(op, 1, 3);
  require_shape(op, 0, {scores[0], scores[2], 4});
  // The executor may plan before the limit exists, so it is read only from contents.
  const Contents* limit = op.has_input(2) ? op.contents(2) : nullptr;
  Expr per_class = op.has_input(2) ? scores[2] : 0;
  if (limit && limit->size() == 1 && limit->front().is_integer()) {
    per_class = min(per_class, max(limit->front().numerator, 0));
  }
  op.set_shape(0, {op.fresh_size(Freshness::data, 0, scores[0] * scores[1] * per_class), 3});
}

}  // namespace

void add_selection_ops(OpRegistry& ops) {
  ops.add("TopK", top_k);
  ops.add("NonZero", non_zero);
  ops.add("Compress", compress);
  ops.add("Unique", unique);
  ops.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace shapewright
