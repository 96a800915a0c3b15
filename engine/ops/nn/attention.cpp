#include "engine/ops/nn/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/numbers/rounded.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// How far a query sees to one side of its position, or -1.
int64_t window_size(const OpContext& op, std::string_view side) {
  const int64_t size = op.int_attribute(side, -1);
  if (size < -1) throw CannotRun{"the size of a window must be -1 or more"};
  return size;
}

int64_t reported_stage(const OpContext& op) { return op.int_attribute("qk_matmul_output_mode", 0); }

void attention(OpContext& op) {
  set_attention_elements(op, 2);
  for (const char* side : {"left_window_size", "right_window_size"}) window_size(op, side);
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
  Shape scores = reported_stage(op) >= 2 ? masked : rows;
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

/// Where the heads of an input lie in memory.
struct HeadLayout {
  HeadLayout(Operands& operands, size_t input, const char* count_attribute)
      : apart(operands.dims(input).size() == 4) {
    const Heads heads = read_heads(operands.op, input, count_attribute);
    count = heads.count.offset();
    length = heads.length.offset();
    width = heads.width.offset();
    if (!apart && count * width != operands.dims(input)[2])
      throw CannotRun{"a last axis does not divide among its heads"};
  }

  /// `head` counts through all batches.
  int64_t offset(int64_t head, int64_t position) const {
    return (apart ? head * length + position : (head / count * length + position) * count + head % count) *
           width;
  }

  bool apart;
  int64_t count;
  int64_t length;
  int64_t width;
};

/// The past keys or values followed by the new ones, as `[batch, count, length, width]`.
struct Cache {
  /// `input` is 1 for the keys and 2 for the values.
  Cache(Operands& operands, size_t input)
      : fresh(operands, input, "kv_num_heads"),
        heads(operands.dims(input)[0] * fresh.count),
        past_length(operands.op.has_input(input + 3) ? operands.dims(input + 3)[2] : 0),
        length(past_length + fresh.length),
        added(operands.input<double>(input)),
        past(operands.optional_input<double>(input + 3, heads * past_length * fresh.width)),
        present(operands.op.has_output(input) ? operands.output<double>(input)
                                              : operands.scratch<double>(heads * length * fresh.width)) {}

  void fill(const Buffers& buffers) const {
    double* out = present(buffers);
    for (int64_t head = 0; head < heads; ++head) {
      out = std::copy_n(past(buffers) + head * past_length * fresh.width, past_length * fresh.width, out);
      for (int64_t position = 0; position < fresh.length; ++position)
        out = std::copy_n(added(buffers) + fresh.offset(head, position), fresh.width, out);
    }
  }
  const double* at(const Buffers& buffers, int64_t head, int64_t position) const {
    return present(buffers) + (head * length + position) * fresh.width;
  }

  HeadLayout fresh;
  int64_t heads;
  int64_t past_length;
  int64_t length;
  Slot<const double> added;
  Slot<const double> past;
  Slot<double> present;
};

/// What is added to the scores: the mask, and -infinity for each key that a query may not see.
class Bias {
 public:
  /// `rows` is `[batch, heads, queries]`.
  Bias(Operands& operands, const AttentionAttributes& form, const Dims& rows, int64_t past_length)
      : rows_(rows),
        past_length_(past_length),
        left_(form.left),
        right_(form.right),
        key_counts_(operands.optional_input<int64_t>(6, rows[0])) {
    if (key_counts_ && operands.op.has_input(4)) throw CannotRun{"it has both a past and counts of keys"};
    if (!operands.op.has_input(3)) return;
    operands.op.shape(3, 1, 4);
    const Dims dims = operands.dims(3);
    mask_ = operands.input<double>(3);
    is_boolean_ = operands.op.element(3) == ElementType::boolean;
    length_ = dims.back();
    strides_ = broadcast_strides({dims.data(), dims.size() - 1}, rows);
  }

  void fill(const Buffers& buffers, int64_t row, std::span<double> bias) const {
    int64_t visible = std::ssize(bias);
    int64_t position = past_length_ + row % rows_[2];
    if (key_counts_) {
      const int64_t count = key_counts_(buffers)[row / rows_[2] / rows_[1]];
      if (count < 0 || count > visible)
        throw CannotRun{fmt::format("its nonpad_kv_seqlen is {}, but it has {} keys", count, visible)};
      visible = count;
      position += count - rows_[2];  // the queries are those of the last keys
    }
    if (mask_) visible = std::min(visible, length_);  // a short mask hides the rest
    const double* mask = mask_ ? mask_(buffers) + offset_of(row, rows_, strides_) * length_ : nullptr;
    for (int64_t key = 0; key < std::ssize(bias); ++key) {
      const bool is_outside =
          (left_ >= 0 && position - key > left_) || (right_ >= 0 && key - position > right_);
      const bool is_hidden = key >= visible || is_outside || (is_boolean_ && mask[key] == 0);
      bias[key] = is_hidden ? -HUGE_VAL : mask && !is_boolean_ ? mask[key] : 0;
    }
  }

 private:
  Dims rows_;
  int64_t past_length_;
  int64_t left_;
  int64_t right_;
  Slot<const int64_t> key_counts_;
  Slot<const double> mask_;
  bool is_boolean_ = false;
  int64_t length_ = 0;
  Dims strides_;
};

/// Turns a query's products with the keys into weights.
class Weighing {
 public:
  Weighing(const OpContext& op, const AttentionAttributes& form)
      : cap_(form.cap),
        element_(op.element(0)),
        precision_(form.precision),
        reported_stage_(reported_stage(op)) {
    if (reported_stage_ < 0 || reported_stage_ > 3)
      throw CannotRun{"its qk_matmul_output_mode must be from 0 to 3"};
  }

  /// `reported`, if not null, gets the scores as they are at the stage that the node asks for.
  void operator()(std::span<double> scores, std::span<const double> bias, double* reported) const {
    const auto report = [&](int64_t stage) {
      if (reported && stage == reported_stage_) std::ranges::copy(scores, reported);
    };
    report(0);
    for (double& score : scores) score = cap_ != 0 ? cap_ * std::tanh(score / cap_) : score;
    report(1);
    // A mask such as -1e9 swallows a score in the operands' type, as it would not in double.
    for (size_t key = 0; key < scores.size(); ++key)
      scores[key] = rounded_to(element_, scores[key] + bias[key]);
    report(2);
    for (double& score : scores) score = rounded_to(precision_, score);
    const auto is_hidden = [](double value) { return value == -HUGE_VAL; };
    if (std::ranges::all_of(bias, is_hidden) || std::ranges::all_of(scores, is_hidden)) {
      std::ranges::fill(scores, 0);
    } else {
      softmax_in_place(scores.data(), std::ssize(scores));
    }
    for (double& score : scores) score = rounded_to(precision_, score);
    report(3);
  }

 private:
  double cap_;
  ElementType element_;
  ElementType precision_;
  int64_t reported_stage_;
};

Body attention_kernel(Operands& operands) {
  const OpContext& op = operands.op;
  const HeadLayout queries(operands, 0, "q_num_heads");
  const Cache keys(operands, 1);
  const Cache values(operands, 2);
  HeadLayout results = queries;
  results.width = values.fresh.width;
  const Dims rows{operands.dims(0)[0], queries.count, queries.length};
  if (operands.dims(1)[0] != rows[0] || operands.dims(2)[0] != rows[0])
    throw CannotRun{"its queries, keys and values differ in batches"};
  const AttentionAttributes form(op, queries.width);
  return [=, scale = double{form.scale}, weigh = Weighing(op, form),
          bias = Bias(operands, form, rows, keys.past_length), input = operands.input<double>(0),
          output = operands.output<double>(0), reported = operands.output<double>(3),
          scratch = operands.scratch<double>(2 * keys.length)](const Buffers& buffers) {
    keys.fill(buffers);
    values.fill(buffers);
    const std::span scores(scratch(buffers), keys.length);
    const std::span added(scratch(buffers) + keys.length, keys.length);
    for (int64_t row = 0; row < volume(rows); ++row) {
      const int64_t head = row / queries.length;
      const int64_t shared_head = head / (queries.count / keys.fresh.count);
      const double* query = input(buffers) + queries.offset(head, row % queries.length);
      for (int64_t key = 0; key < keys.length; ++key)
        scores[key] =
            scale * std::inner_product(query, query + queries.width, keys.at(buffers, shared_head, key), 0.0);
      bias.fill(buffers, row, added);
      weigh(scores, added, reported ? reported(buffers) + row * keys.length : nullptr);
      if (!output) continue;
      double* out = output(buffers) + results.offset(head, row % queries.length);
      std::fill_n(out, results.width, 0);
      for (int64_t key = 0; key < keys.length; ++key) {
        const double* value = values.at(buffers, shared_head, key);
        for (int64_t at = 0; at < results.width; ++at) out[at] += scores[key] * value[at];
      }
    }
  };
}

void rotary_embedding(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0)) op.shape(0, 3, 4);
}

Body rotary_embedding_kernel(Operands& operands) {
  const OpContext& op = operands.op;
  const HeadLayout heads(operands, 0, "num_heads");
  const int64_t batch = operands.dims(0)[0];
  const RotaryAttributes form(op, heads.width);
  const int64_t pairs = form.pairs;
  const Shape& table = op.shape(1, 2, 3);
  const int64_t entries = op.has_input(3) ? table[0].offset() : batch * heads.length;
  const bool interleaved = form.is_interleaved;
  return [=, count = operands.count(0), input = operands.input<double>(0),
          cosines = operands.input<double>(1, entries * pairs),
          sines = operands.input<double>(2, entries * pairs),
          positions = operands.optional_input<int64_t>(3, batch * heads.length),
          output = operands.output<double>()](const Buffers& buffers) {
    std::copy_n(input(buffers), count, output(buffers));
    for (int64_t row = 0; row < count / heads.width; ++row) {
      const int64_t head = row / heads.length;
      const int64_t token = head / heads.count * heads.length + row % heads.length;
      const int64_t entry = positions ? checked_index(positions(buffers)[token], entries, 0) : token;
      double* out = output(buffers) + heads.offset(head, row % heads.length);
      for (int64_t pair = 0; pair < pairs; ++pair) {
        double& x = out[interleaved ? 2 * pair : pair];
        double& y = out[interleaved ? 2 * pair + 1 : pairs + pair];
        const double cosine = cosines(buffers)[entry * pairs + pair];
        const double sine = sines(buffers)[entry * pairs + pair];
        y = sine * std::exchange(x, cosine * x - sine * y) + cosine * y;
      }
    }
  };
}

}  // namespace

AttentionAttributes::AttentionAttributes(const OpContext& op, int64_t width)
    : left(window_size(op, "left_window_size")),
      right(op.int_attribute("is_causal", 0) != 0 ? 0 : window_size(op, "right_window_size")),
      scale(op.float_attribute("scale", 1 / std::sqrt(static_cast<float>(width)))),
      cap(op.float_attribute("softcap", 0)),
      precision(element_attribute(op, "softmax_precision", op.element(0))) {}

RotaryAttributes::RotaryAttributes(const OpContext& op, int64_t width)
    : is_interleaved(op.int_attribute("interleaved", 0) != 0) {
  const int64_t stated = op.int_attribute("rotary_embedding_dim", 0);
  if (stated < 0 || stated > width) throw CannotRun{"its rotary_embedding_dim does not fit a head"};
  pairs = (stated == 0 ? width : stated) / 2;
}

Heads read_heads(OpContext& op, size_t index, const char* count_attribute) {
  const Shape& shape = op.shape(index, 3, 4);
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  const int64_t count = positive_attribute(op, count_attribute);
  return {shape[0], count, shape[1], floor_div(shape[2], count)};
}

Expr cached_length(OpContext& op, size_t index, const Heads& heads) {
  if (!op.has_input(index)) return 0;
  const Shape past = shape_of_rank(op, index, 4);
  expect_shape(op, index, {heads.batch, heads.count, past[2], heads.width});
  return past[2];
}

void set_attention_elements(OpContext& op, size_t values) {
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

OpList attention_ops() {
  static constexpr Op kOps[] = {
      {"Attention", attention, attention_kernel},
      {"ai.onnx.preview.FlexAttention", flex_attention},
      {"RotaryEmbedding", rotary_embedding, rotary_embedding_kernel},
      {"com.microsoft.RotaryEmbedding", rotary_embedding},
  };
  return kOps;
}

}  // namespace shapewright
