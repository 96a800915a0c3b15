// What surrounds attention in a transformer: positions, fused activations, experts and padding.
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void rotary_embedding(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0)) op.shape(0, 3, 4);
}

void gemma_rotary_embedding(OpContext& op) {
  copy_tensor_type(op, 1, 0);
  copy_tensor_type(op, 3, 1);
}

void relative_position_bias(OpContext& op) {
  op.set_tensor(0, op.element(0), {1, shape_of_rank(op, 0, 2)[1], size_operand(op, 1), size_operand(op, 2)});
}

void gated_relative_position_bias(OpContext& op) {
  const Shape tokens = op.has_input(6) ? shape_of_rank(op, 6, 2) : shape_of_rank(op, 0, 3);
  op.set_tensor(0, op.element(0), {tokens[0], positive_attribute(op, "num_heads"), tokens[1], tokens[1]});
}

void biased_gelu(OpContext& op) {
  like_first_input(op);
  if (op.has_input(1) && op.has_shape(0)) require_shape(op, 1, {op.shape(0, 1, SIZE_MAX).back()});
}

/// One half of the last axis gates the other.
void split_gelu(OpContext& op) {
  Shape shape = shape_of_rank(op, 0, 3);
  shape[2] = floor_div(shape[2], 2);
  op.set_tensor(0, op.element(0), shape);
}

void skip_group_norm(OpContext& op) {
  like_first_input(op);
  copy_tensor_type(op, 0, 1);
}

/// Outputs: the real tokens, where each came from, the running sums of the lengths, and the greatest length.
void remove_padding(OpContext& op) {
  const Shape padded = shape_of_rank(op, 0, 3);
  op.set_tensor(0, op.element(0), {op.fresh_size(Freshness::data, 0, padded[0] * padded[1]), padded[2]});
  op.set_tensor(1, ElementType::int32, {padded[0], padded[1]});
  op.set_tensor(2, ElementType::int32, {padded[0] + 1});
  op.set_tensor(3, ElementType::int32, {1});
}

void restore_padding(OpContext& op) {
  const Shape places = shape_of_rank(op, 1, 2);
  op.set_tensor(0, op.element(0), {places[0], places[1], shape_of_rank(op, 0, 2)[1]});
}

}  // namespace

void add_transformer_ops(OpRegistry& ops) {
  ops.add("RotaryEmbedding", rotary_embedding);
  ops.add("RotaryEmbedding", rotary_embedding, kMicrosoftDomain);
  ops.add("GemmaRotaryEmbedding", gemma_rotary_embedding, kMicrosoftDomain);
  ops.add("RelativePositionBias", relative_position_bias, kMicrosoftDomain);
  ops.add("GatedRelativePositionBias", gated_relative_position_bias, kMicrosoftDomain);
  ops.add_all({"BiasAdd", "Gelu", "MoE", "QMoE", "QuickGelu"}, like_first_input, kMicrosoftDomain);
  ops.add_all({"BiasGelu", "FastGelu"}, biased_gelu, kMicrosoftDomain);
  ops.add("BiasSplitGelu", split_gelu, kMicrosoftDomain);
  ops.add("SkipGroupNorm", skip_group_norm, kMicrosoftDomain);
  ops.add("RemovePadding", remove_padding, kMicrosoftDomain);
  ops.add("RestorePadding", restore_padding, kMicrosoftDomain);
}

}  // namespace shapewright
