// The transformer ops of com.microsoft: attention with its caches, positions, experts and padding.

#include "engine/ops/families.h"
#include "engine/ops/nn/attention.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

/// The width of the values that an op projects itself, with the weights in input 1.
Expr projected_width(OpContext& op) {
  const auto widths = op.ints_attribute("qkv_hidden_sizes").value_or(std::vector<int64_t>{});
  if (widths.empty()) return floor_div(shape_of_rank(op, 1, 2)[1], 3);
  if (widths.size() != 3 || widths[2] < 0)
    throw CannotRun{"attribute 'qkv_hidden_sizes' must be three sizes"};
  return widths[2];
}

/// Keys and values share one cache, `[2, batch, heads, length, width]`.
void projecting_attention(OpContext& op, ElementType element, size_t past_input) {
  op.set_element(0, element);
  op.set_element(1, element);
  const Shape input = shape_of_rank(op, 0, 3);
  op.require_equal(input[2], shape_of_rank(op, 1, 2)[0], "the widths of the input and of the weights");
  const Expr width = projected_width(op);
  const int64_t heads = positive_attribute(op, "num_heads");
  op.set_shape(0, {input[0], input[1], width});
  Shape present{2, input[0], heads, input[1], floor_div(width, heads)};
  if (op.has_input(past_input)) {
    const Shape past = shape_of_rank(op, past_input, 5);
    op.require_equal(input[0], past[1], "the batches of the input and of the past");
    present[3] = op.int_attribute("past_present_share_buffer", 0) != 0 ? past[3] : past[3] + input[1];
  }
  op.set_shape(1, present);
}

/// Several of queries, keys and values in one tensor: `[batch, length, count, 2 or 3, width]`.
Heads stacked_heads(const Shape& shape) { return {shape[0], shape[2], shape[1], shape[4]}; }

struct Projections {
  Heads queries;
  Heads keys;
  Heads values;
};

Projections read_projections(OpContext& op) {
  if (!op.has_input(1)) {
    const bool stacked = op.shape(0, 3, 5).size() == 5;
    Heads all = stacked ? stacked_heads(op.shape(0)) : read_heads(op, 0, "num_heads");
    if (!stacked) all.width = floor_div(all.width, 3);
    return {all, all, all};
  }
  op.shape(0, 3, 3);
  const Heads queries = read_heads(op, 0, "num_heads");
  if (op.has_input(2)) return {queries, read_heads(op, 1, "num_heads"), read_heads(op, 2, "num_heads")};
  const Heads both = stacked_heads(op.shape(1, 5, 5));
  return {queries, both, both};
}

/// The past values follow `past_input`, and then the length that is filled of a cache of fixed size.
void multi_head_attention(OpContext& op, size_t past_input) {
  set_attention_elements(op, 2);
  auto [queries, keys, values] = read_projections(op);
  require_one_batch(op, queries, keys, values);
  Expr total = keys.length;
  Expr capacity = total;
  if (op.has_input(past_input)) {
    const Shape past = shape_of_rank(op, past_input, 4);
    op.require_equal(queries.batch, past[0], "the batches of the queries and of the past");
    const bool fixed = op.has_input(past_input + 2);
    total += fixed ? size_operand(op, past_input + 2) : past[2];
    capacity = fixed ? past[2] : total;
  }
  set_caches(op, keys, values, capacity);
  op.set_shape(3, {queries.batch, queries.count, queries.length, total});
  queries.width = values.width;
  const bool joined_values = op.has_input(2) && op.shape(2).size() == 3;
  op.set_shape(0, joined_values ? Shape{queries.batch, queries.length, op.shape(2)[2]} : queries.joined());
}

/// The queries of an op whose input 0 holds the keys and values too unless they are inputs of their own.
Heads grouped_queries(OpContext& op, const Shape& input) {
  const int64_t count = positive_attribute(op, "num_heads");
  const Expr others = op.has_input(1) ? 0 : 2 * Expr(positive_attribute(op, "kv_num_heads"));
  return {input[0], count, input[1], floor_div(input[2], count + others)};
}

/// A cache that is long enough is filled in place; any other grows to the total length that input 6 gives.
void group_query_attention(OpContext& op) {
  set_attention_elements(op, 2);
  Heads queries = grouped_queries(op, shape_of_rank(op, 0, 3));
  for (size_t index = 1; index <= 2 && op.has_input(index); ++index) {
    const Shape other = shape_of_rank(op, index, 3);
    queries.batch = op.require_equal(queries.batch, other[0], "the batches of the queries and keys");
    queries.length = op.require_equal(queries.length, other[1], "the numbers of queries and keys");
  }
  op.set_shape(0, queries.joined());
  Heads keys = queries;
  keys.count = positive_attribute(op, "kv_num_heads");
  const Expr total = size_operand(op, 6);
  const Expr past = cached_length(op, 3, keys);
  if (op.has_input(3) && op.has_shape(3)) {
    op.require_equal(queries.batch, op.shape(3)[0], "the batches of the queries and of the past");
  }
  set_caches(op, keys, keys, max(past, total));
  op.set_shape(3, {queries.batch, queries.count, queries.length, total});
}

/// Updates its caches in place, so they keep their shapes.
void sparse_attention(OpContext& op) {
  copy_tensor_type(op, 3, 1);
  copy_tensor_type(op, 4, 2);
  op.set_tensor(0, op.element(0), grouped_queries(op, shape_of_rank(op, 0, 3)).joined());
}

/// The same over the tokens of all batches in one row, `[tokens, width]`.
void paged_attention(OpContext& op) {
  copy_tensor_type(op, 3, 1);
  copy_tensor_type(op, 4, 2);
  const Shape tokens = shape_of_rank(op, 0, 2);
  op.set_tensor(0, op.element(0), {tokens[0], grouped_queries(op, {1, tokens[0], tokens[1]}).joined()[2]});
}

void packed_attention(OpContext& op) {
  op.set_tensor(0, op.element(0), {shape_of_rank(op, 0, 2)[0], projected_width(op)});
}

void packed_multi_head_attention(OpContext& op) {
  op.set_element(0, op.element(0));
  if (op.has_input(2)) return op.set_shape(0, {shape_of_rank(op, 0, 2)[0], shape_of_rank(op, 2, 2)[1]});
  const Shape stacked = shape_of_rank(op, 0, 4);
  op.set_shape(0, {stacked[0], stacked[1] * stacked[3]});
}

/// Whether the caches grow, are kept or start afresh is in run-time flags.
void decoder_attention(OpContext& op) {
  const Shape query = shape_of_rank(op, 0, 3);
  const int64_t count = positive_attribute(op, "num_heads");
  const Heads keys{query[1], count, 0, floor_div(query[2], count)};
  set_attention_elements(op, 0);
  op.set_shape(0, query);
  if (op.has_output(1) || op.has_output(2)) set_caches(op, keys, keys, op.fresh_size(Freshness::data));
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

OpList transformer_ops() {
  static constexpr Op kOps[] = {
      {"com.microsoft.Attention", [](OpContext& op) { projecting_attention(op, op.element(0), 4); }},
      {"com.microsoft.DecoderMaskedSelfAttention",
       [](OpContext& op) { projecting_attention(op, op.element(0), 4); }},
      {"com.microsoft.QAttention", [](OpContext& op) { projecting_attention(op, op.element(2), 8); }},
      {"com.microsoft.MultiHeadAttention", [](OpContext& op) { multi_head_attention(op, 6); }},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", [](OpContext& op) { multi_head_attention(op, 5); }},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.SparseAttention", sparse_attention},
      {"com.microsoft.PagedAttention", paged_attention},
      {"com.microsoft.PackedAttention", packed_attention},
      {"com.microsoft.PackedMultiHeadAttention", packed_multi_head_attention},
      {"com.microsoft.DecoderAttention", decoder_attention},
      {"com.microsoft.GemmaRotaryEmbedding", gemma_rotary_embedding},
      {"com.microsoft.RelativePositionBias", relative_position_bias},
      {"com.microsoft.GatedRelativePositionBias", gated_relative_position_bias},
      {"com.microsoft.RemovePadding", remove_padding},
      {"com.microsoft.RestorePadding", restore_padding},
      {"com.microsoft.LongformerAttention", like_first_input},
      {"com.microsoft.BiasAdd", like_first_input},
      {"com.microsoft.MoE", like_first_input},
      {"com.microsoft.QMoE", like_first_input},
  };
  return kOps;
}

}  // namespace shapewright
