// Ops that rescale a tensor by its own statistics: the softmax family and the normalisations.
#include <algorithm>

#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void softmax(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0))
    OpContext::axis(op.int_attribute("axis", op.opset() >= 13 ? -1 : 1), op.shape(0).size());
}

void lp_normalization(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0)) OpContext::axis(op.int_attribute("axis", -1), op.shape(0).size());
}

void batch_normalization(OpContext& op) {
  like_first_input(op);
  for (size_t output = 1; output < op.output_count(); ++output) copy_tensor_type(op, 3, output);
  if (!op.has_shape(0)) return;
  const Shape& input = op.shape(0, 1, SIZE_MAX);
  Shape statistics{input.size() > 1 ? input[1] : 1};
  if (op.opset() < 9 && op.int_attribute("spatial", 1) == 0 && input.size() > 1) {
    statistics.assign(input.begin() + 1, input.end());
  }
  for (size_t index = 1; index <= 4; ++index) require_shape(op, index, statistics);
}

void instance_normalization(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(0)) return;
  const Expr channels = op.shape(0, 3, SIZE_MAX)[1];
  require_shape(op, 1, {channels});
  require_shape(op, 2, {channels});
}

void group_normalization(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(0)) return;
  const Expr channels = op.shape(0, 2, SIZE_MAX)[1];
  const int64_t groups = positive_attribute(op, "num_groups");
  expect(eq(floor_mod(channels, groups), 0), "the channels do not divide into the groups");
  const Expr scales = op.opset() >= 21 ? channels : groups;
  for (size_t index = 1; index <= 2; ++index) {
    const Expr count = op.has_shape(index) ? product(op.shape(index)) : scales;
    expect(eq(count, scales) || eq(count, 1), "the scale or bias has the wrong length");
  }
}

/// The later outputs are the mean and the inverse deviation, or only the latter.
void layer_normalization(OpContext& op) {
  // Without a mean, the result has the type of the scale.
  op.set_element(0, op.element(op.node().op == "LayerNormalization" ? 0 : 1));
  const ElementType stashed = element_attribute(op, "stash_type", ElementType::float32);
  for (size_t output = 1; output < op.output_count(); ++output) op.set_element(output, stashed);
  Shape shape = op.shape(0);
  const size_t first = OpContext::axis(op.int_attribute("axis", -1), shape.size());
  for (size_t index = 1; index <= 2; ++index) {
    if (op.has_input(index) && op.has_shape(index)) require_broadcasts_to(op, op.shape(index), shape);
  }
  op.set_shape(0, shape);
  std::fill(shape.begin() + static_cast<std::ptrdiff_t>(first), shape.end(), 1);
  for (size_t output = 1; output < op.output_count(); ++output) op.set_shape(output, shape);
}

/// Outputs: the result, the mean, the inverse deviation, and the sum of input, skip and bias.
void skip_layer_normalization(OpContext& op) {
  like_first_input(op);
  copy_tensor_type(op, 0, 3);
  op.set_element(1, ElementType::float32);
  op.set_element(2, ElementType::float32);
  Shape shape = op.shape(0, 2, 3);
  for (size_t index = 2; index < op.input_count(); ++index) require_shape(op, index, {shape.back()});
  if (op.has_shape(1)) {
    const Shape& skip = op.shape(1, 2, 3);
    op.require_equal(skip.back(), shape.back(), "the widths of the input and of the skip");
    op.require_equal(skip.end()[-2], shape.end()[-2], "the lengths of the input and of the skip");
  }
  shape.back() = 1;
  op.set_shape(1, shape);
  op.set_shape(2, shape);
}

/// Outputs: the result, the length of each row's mask, and the sum of the embeddings.
void embed_layer_normalization(OpContext& op) {
  const bool quantised = op.node().op == "QEmbedLayerNormalization";
  const ElementType element = op.element(quantised ? 8 : 2);
  const Shape ids = shape_of_rank(op, 0, 2);
  require_shape(op, 1, ids);
  require_shape(op, 7, ids);
  const Shape shape{ids[0], ids[1], shape_of_rank(op, 2, 2)[1]};
  op.set_tensor(0, element, shape);
  op.set_tensor(1, ElementType::int32, {ids[0]});
  op.set_tensor(2, element, shape);
}

}  // namespace

void add_normalization_ops(OpRegistry& ops) {
  ops.add_all({"Hardmax", "LogSoftmax", "Softmax"}, softmax);
  ops.add_all({"LRN", "MeanVarianceNormalization"}, like_first_input);
  ops.add("LpNormalization", lp_normalization);
  ops.add("BatchNormalization", batch_normalization);
  ops.add("InstanceNormalization", instance_normalization);
  ops.add("GroupNormalization", group_normalization);
  ops.add_all({"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"},
              layer_normalization);

  ops.add_all({"BiasSoftmax", "GroupNorm", "QLinearSoftmax"}, like_first_input, kMicrosoftDomain);
  ops.add_all({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}, skip_layer_normalization,
              kMicrosoftDomain);
  ops.add_all({"EmbedLayerNormalization", "QEmbedLayerNormalization"}, embed_layer_normalization,
              kMicrosoftDomain);
}

}  // namespace shapewright
