// Ops that pick elements by their values, so that a size of the result depends on data.
#include <fmt/core.h>

#include "engine/ops/families.h"
#include "engine/ops/operands.h"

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

/// How many of the first `limit` elements of an input are not 0, if its contents tell.
std::optional<Expr> count_nonzero(const OpContext& op, size_t index, Expr limit) {
  const Contents* contents = op.contents(index);
  if (!contents) return std::nullopt;
  Expr count = 0;
  for (int64_t position = 0; const Element& element : *contents) {
    if (!element.known() || element.rounded || !element.numerator.is_constant()) return std::nullopt;
    if (element.numerator != 0) count += gt(limit, position);
    ++position;
  }
  return count;
}

/// The same for an input that `ConstantOfShape` fills: exporters write `arange(n)` as the NonZero of ones.
std::optional<Expr> count_filled(const OpContext& op) {
  const Node* source = op.node().inputs[0]->producer;
  if (!source || !source->is("ConstantOfShape")) return std::nullopt;
  const auto* value = source->attribute<std::shared_ptr<const Tensor>>("value");
  if (!value || !*value || (*value)->size() != 1 || !is_readable((*value)->element)) return std::nullopt;
  return (*value)->real(0) != 0 ? product(op.shape(0)) : 0;
}

void non_zero(OpContext& op) {
  if (!op.has_shape(0)) {
    return op.set_tensor(0, ElementType::int64,
                         {op.fresh_size(Freshness::unknown, 1), op.fresh_size(Freshness::data)});
  }
  const Shape& shape = op.shape(0);
  auto count = count_filled(op);
  if (!count) count = count_nonzero(op, 0, product(shape));
  // ONNX Runtime treats a scalar as a vector of one element.
  op.set_tensor(
      0, ElementType::int64,
      {max(std::ssize(shape), 1), count ? *count : op.fresh_size(Freshness::data, 0, product(shape))});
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
  const Expr most = op.has_shape(1) ? min(shape[axis], product(op.shape(1))) : shape[axis];
  const auto count = count_nonzero(op, 1, shape[axis]);
  shape[axis] = count ? *count : op.fresh_size(Freshness::data, 0, most);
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
