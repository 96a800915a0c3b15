// `Attention` and `RotaryEmbedding`.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/numbers/rounded.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright::eval {
namespace {

/// `[batch, count, length, width]`, or `[batch, length, count * width]` with the count in an attribute.
struct Heads {
  Heads(const OpContext& op, const Dims& dims, const char* count_attribute)
      : apart(dims.size() == 4),
        count(apart ? dims[1] : positive_attribute(op, count_attribute)),
        length(dims[apart ? 2 : 1]),
        width(apart ? dims[3] : dims[2] / count) {
    if (!apart && count * width != dims[2]) throw CannotRun{"a last axis does not divide among its heads"};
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
      : fresh(operands.op, operands.dims(input), "kv_num_heads"),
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

  Heads fresh;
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
  Bias(Operands& operands, const Dims& rows, int64_t past_length)
      : rows_(rows),
        past_length_(past_length),
        left_(operands.op.int_attribute("left_window_size", -1)),
        right_(operands.op.int_attribute("is_causal", 0) != 0
                   ? 0
                   : operands.op.int_attribute("right_window_size", -1)),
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
  int64_t left_;  // how far a query sees to either side of its position, or -1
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
  explicit Weighing(const OpContext& op)
      : cap_(op.float_attribute("softcap", 0)),
        element_(op.element(0)),
        precision_(element_attribute(op, "softmax_precision", element_)),
        reported_stage_(op.int_attribute("qk_matmul_output_mode", 0)) {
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

Body attention(Operands& operands) {
  const OpContext& op = operands.op;
  const Heads queries(op, operands.dims(0), "q_num_heads");
  const Cache keys(operands, 1);
  const Cache values(operands, 2);
  Heads results = queries;
  results.width = values.fresh.width;
  const Dims rows{operands.dims(0)[0], queries.count, queries.length};
  if (operands.dims(1)[0] != rows[0] || operands.dims(2)[0] != rows[0])
    throw CannotRun{"its queries, keys and values differ in batches"};
  const double scale = op.float_attribute("scale", 1 / std::sqrt(static_cast<float>(queries.width)));
  return [=, weigh = Weighing(op), bias = Bias(operands, rows, keys.past_length),
          input = operands.input<double>(0), output = operands.output<double>(0),
          reported = operands.output<double>(3),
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

Body rotary_embedding(Operands& operands) {
  const OpContext& op = operands.op;
  const Heads heads(op, operands.dims(0), "num_heads");
  const int64_t batch = operands.dims(0)[0];
  const int64_t stated = op.int_attribute("rotary_embedding_dim", 0);
  const int64_t pairs = (stated == 0 ? heads.width : stated) / 2;
  if (stated < 0 || stated > heads.width) throw CannotRun{"its rotary_embedding_dim does not fit a head"};
  const Shape& table = op.shape(1, 2, 3);
  const int64_t entries = op.has_input(3) ? table[0].offset() : batch * heads.length;
  const bool interleaved = op.int_attribute("interleaved", 0) != 0;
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

void add_attention_kernels(KernelTable& kernels) {
  kernels.add("Attention", attention);
  kernels.add("RotaryEmbedding", rotary_embedding);
}

}  // namespace shapewright::eval
