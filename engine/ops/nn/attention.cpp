// Attention, with its caches of keys and values: ONNX's ops and the fused ones of com.microsoft.
#include "engine/ir/error.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

constexpr std::string_view kPreviewDomain = "ai.onnx.preview";

/// Queries, keys or values, whatever their layout.
struct Heads {
  Expr batch;
  Expr count;
  Expr length;
  Expr width;

  Shape apart() const { return {batch, count, length, width}; }
  Shape joined() const { return {batch, length, count * width}; }
};

/// `[batch, count, length, width]`, or `[batch, length, count * width]` with the count in an attribute.
Heads read_heads(OpContext& op, size_t index, const char* count_attribute) {
  const Shape& shape = op.shape(index, 3, 4);
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  const int64_t count = positive_attribute(op, count_attribute);
  return {shape[0], count, shape[1], floor_div(shape[2], count)};
}

/// The number of positions in a cache of `heads`.
Expr cached_length(OpContext& op, size_t index, const Heads& heads) {
  if (!op.has_input(index)) return 0;
  const Shape past = shape_of_rank(op, index, 4);
  expect_shape(op, index, {heads.batch, heads.count, past[2], heads.width});
  return past[2];
}

/// Outputs: the result, the present keys and values, and the scores.
void set_elements(OpContext& op, size_t values) {
  op.set_element(0, op.element(0));
  op.set_element(1, op.element(0));
  op.set_element(2, op.element(op.has_input(values) ? values : 0));
  op.set_element(3, op.element(0));
}

void set_caches(OpContext& op, Heads keys, Heads values, Expr length) {
  keys.length = values.length = length;
  op.set_shape(1, keys.apart());
  op.set_shape(2, values.apart());
}

void require_one_batch(OpContext& op, Heads& queries, Heads& keys, Heads& values) {
  queries.batch = op.require_equal(queries.batch, keys.batch, "the batches of the queries and keys");
  queries.batch = op.require_equal(queries.batch, values.batch, "the batches of the queries and values");
  keys.batch = values.batch = queries.batch;
  expect(eq(keys.length, values.length), "the keys and values differ in number");
}

void attention(OpContext& op) {
  set_elements(op, 2);
  if (op.int_attribute("left_window_size", -1) < -1 || op.int_attribute("right_window_size", -1) < -1)
    throw CannotRun{"the size of a window must be -1 or more"};
  Heads queries = read_heads(op, 0, "q_num_heads");
  Heads keys = read_heads(op, 1, "kv_num_heads");
  Heads values = read_heads(op, 2, "kv_num_heads");
  // From opset 25 ONNX Runtime has no kernel that checks the operands. It runs the op's body, which
  // broadcasts.
  const bool broadcasts = op.opset() >= 25;
  if (!broadcasts) require_one_batch(op, queries, keys, values);
  expect(eq(keys.length, values.length), "the keys and values differ in number");
  expect(eq(queries.width, keys.width), "the queries and keys differ in width");
  expect(eq(keys.count, values.count), "the keys and values differ in heads");
  expect(gt(keys.count, 0) && eq(floor_mod(queries.count, keys.count), 0),
         "the heads of the queries do not divide among those of the keys");
  const Expr past = cached_length(op, 4, keys);
  expect(eq(past, cached_length(op, 5, values)), "the past keys and values differ in length");
  set_caches(op, keys, values, past + keys.length);
  const Shape rows{queries.batch, queries.count, queries.length};
  Shape masked = rows;
  if (broadcasts && op.has_input(3)) {
    const Shape& mask = op.shape(3, 1, 4);
    masked = broadcast(op, rows, Shape(mask.begin(), mask.end() - 1));
  }
  Shape scores = op.int_attribute("qk_matmul_output_mode", 0) >= 2 ? masked : rows;
  scores.push_back(past + keys.length);
  op.set_shape(3, scores);
  const Heads results{masked[0], masked[1], masked[2], values.width};
  op.set_shape(0, op.shape(0).size() == 4 ? results.apart() : results.joined());
}

/// Its regions map scores to scores of the same shape, so they do not bear on the result's.
void flex_attention(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = shape_of_rank(op, 0, 4);
  shape[3] = shape_of_rank(op, 2, 4)[3];
  op.set_shape(0, shape);
}

/// The `decay` and `beta` of `LinearAttention`, each of which some rules of updating need and others forbid.
void expect_gates_fit(OpContext& op, const Heads& values, Expr key_width) {
  const std::string rule = op.string_attribute("update_rule", "gated_delta");
  if (rule != "linear" && rule != "gated" && rule != "delta" && rule != "gated_delta")
    throw CannotRun{"update_rule '" + printable(rule) + "' is not known"};
  if (op.has_input(4) != rule.starts_with("gated") || op.has_input(5) != rule.ends_with("delta"))
    throw CannotRun{"update_rule '" + rule + "' takes a decay only if gated, and a beta only with delta"};
  for (const auto& [index, other] : {std::pair<size_t, Expr>{4, values.count * key_width}, {5, 1}}) {
    if (!op.has_input(index) || !op.has_shape(index)) continue;
    const Expr entries = op.shape(index, 3, 3)[2];
    expect_shape(op, index, {values.batch, values.length, entries});
    expect(eq(entries, values.count) || eq(entries, other), "its decay or beta does not fit its heads");
  }
}

/// Outputs: the result, the last state, and the state after each token.
void linear_attention(OpContext& op) {
  op.set_element(0, op.element(0));
  for (const size_t index : {1, 2}) op.set_element(index, op.element(op.has_input(3) ? 3 : 0));
  const int64_t query_heads = positive_attribute(op, "q_num_heads");
  const int64_t key_heads = positive_attribute(op, "kv_num_heads");
  const int64_t stated = op.int_attribute("v_num_heads", 0);
  const int64_t value_heads = stated == 0 ? key_heads : positive_attribute(op, "v_num_heads");
  if (stated == 0 ? query_heads % key_heads != 0 : query_heads != key_heads || value_heads % key_heads != 0)
    throw CannotRun{"its numbers of heads do not go together"};
  const Shape query = shape_of_rank(op, 0, 3);
  const Expr key_width = floor_div(query[2], query_heads);
  const Heads values{query[0], value_heads, query[1], floor_div(shape_of_rank(op, 2, 3)[2], value_heads)};
  expect(gt(key_width, 0) && gt(values.width, 0), "its heads are empty");
  expect_shape(op, 0, {query[0], query[1], key_width * query_heads});
  expect_shape(op, 1, {query[0], query[1], key_width * key_heads});
  expect_shape(op, 2, values.joined());
  const Shape state{query[0], value_heads, key_width, values.width};
  expect_shape(op, 3, state);
  expect_gates_fit(op, values, key_width);
  op.set_shape(0, {query[0], query[1], values.width * std::max(query_heads, value_heads)});
  op.set_shape(1, state);
  op.set_shape(2, {query[0], query[1], value_heads, key_width, values.width});
}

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
  set_elements(op, 2);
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
  set_elements(op, 2);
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
  set_elements(op, 0);
  op.set_shape(0, query);
  if (op.has_output(1) || op.has_output(2)) set_caches(op, keys, keys, op.fresh_size(Freshness::data));
}

}  // namespace

void add_attention_ops(OpRegistry& ops) {
  const auto add = [&](std::string_view name, OpDefinition definition) {
    ops.add(name, definition, kMicrosoftDomain);
  };
  ops.add("Attention", attention);
  ops.add("FlexAttention", flex_attention, kPreviewDomain);
  ops.add("LinearAttention", linear_attention);
  add("Attention", [](OpContext& op) { projecting_attention(op, op.element(0), 4); });
  add("DecoderMaskedSelfAttention", [](OpContext& op) { projecting_attention(op, op.element(0), 4); });
  add("QAttention", [](OpContext& op) { projecting_attention(op, op.element(2), 8); });
  add("MultiHeadAttention", [](OpContext& op) { multi_head_attention(op, 6); });
  add("DecoderMaskedMultiHeadAttention", [](OpContext& op) { multi_head_attention(op, 5); });
  add("GroupQueryAttention", group_query_attention);
  add("SparseAttention", sparse_attention);
  add("PagedAttention", paged_attention);
  add("PackedAttention", packed_attention);
  add("PackedMultiHeadAttention", packed_multi_head_attention);
  add("DecoderAttention", decoder_attention);
  add("LongformerAttention", like_first_input);
}

}  // namespace shapewright
