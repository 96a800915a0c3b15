// `LinearAttention`, which hands a state from one call to the next.
#include <algorithm>
#include <cmath>

#include "engine/ir/error.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/nn/attention.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

struct HeadCounts {
  explicit HeadCounts(const OpContext& op)
      : queries(positive_attribute(op, "q_num_heads")), keys(positive_attribute(op, "kv_num_heads")) {
    const bool is_stated = op.int_attribute("v_num_heads", 0) != 0;
    values = is_stated ? positive_attribute(op, "v_num_heads") : keys;
    if (is_stated ? queries != keys || values % keys != 0 : queries % keys != 0)
      throw CannotRun{"its numbers of heads do not go together"};
  }

  int64_t queries;
  int64_t keys;
  int64_t values;
};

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
  const auto [query_heads, key_heads, value_heads] = HeadCounts(op);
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

/// An input `[batch, length, entries]` that is read as if it had `wanted` entries for each token: each of
/// its own stands for several neighbours.
class PerToken {
 public:
  PerToken(Operands& operands, size_t input, int64_t wanted) {
    if (!operands.op.has_input(input)) return;
    entries_ = operands.dims(input)[2];
    repeats_ = wanted / entries_;
    values_ = operands.input<double>(input);
  }

  explicit operator bool() const { return static_cast<bool>(values_); }
  double at(const Buffers& buffers, int64_t token, int64_t entry) const {
    return values_(buffers)[token * entries_ + entry / repeats_];
  }

 private:
  Slot<const double> values_;
  int64_t entries_ = 0;
  int64_t repeats_ = 1;
};

/// The state of one head is a matrix `[key_width, value_width]`.
class LinearAttention {
 public:
  LinearAttention(Operands& operands, const HeadCounts& counts)
      : batch_(operands.dims(0)[0]),
        length_(operands.dims(0)[1]),
        query_heads_(counts.queries),
        key_heads_(counts.keys),
        heads_(counts.values),
        output_heads_(std::max(query_heads_, heads_)),
        key_width_(operands.dims(1)[2] / key_heads_),
        value_width_(operands.dims(2)[2] / heads_),
        state_size_(key_width_ * value_width_),
        scale_(operands.op.float_attribute("scale", 0)),
        queries_(operands.input<double>(0)),
        keys_(operands.input<double>(1)),
        values_(operands.input<double>(2)),
        past_(operands.optional_input<double>(3, batch_ * heads_ * state_size_)),
        decay_(operands, 4, heads_ * key_width_),
        beta_(operands, 5, heads_),
        output_(operands.output<double>(0)),
        present_(operands.output<double>(1)),
        states_(operands.output<double>(2)),
        state_(operands.scratch<double>(state_size_)) {
    if (scale_ == 0) scale_ = 1 / std::sqrt(static_cast<double>(key_width_));
  }

  void operator()(const Buffers& buffers) const {
    double* state = state_(buffers);
    for (int64_t index = 0; index < batch_ * heads_; ++index) {
      const int64_t head = index % heads_;
      for (int64_t at = 0; at < state_size_; ++at)
        state[at] = past_ ? past_(buffers)[index * state_size_ + at] : 0;
      for (int64_t step = 0; step < length_; ++step) {
        const int64_t token = index / heads_ * length_ + step;
        update(buffers, token, head);
        if (output_) answer(buffers, token, head);
        if (states_)
          std::copy_n(state, state_size_, states_(buffers) + (token * heads_ + head) * state_size_);
      }
      if (present_) std::copy_n(state, state_size_, present_(buffers) + index * state_size_);
    }
  }

 private:
  /// The product of a vector of `key_width` with one column of the state.
  double read(const Buffers& buffers, const double* vector, int64_t column) const {
    double sum = 0;
    for (int64_t row = 0; row < key_width_; ++row)
      sum += vector[row] * state_(buffers)[row * value_width_ + column];
    return sum;
  }

  void update(const Buffers& buffers, int64_t token, int64_t head) const {
    double* state = state_(buffers);
    for (int64_t row = 0; decay_ && row < key_width_; ++row) {
      const double kept = std::exp(decay_.at(buffers, token, head * key_width_ + row));
      for (double& element : std::span(state + row * value_width_, value_width_)) element *= kept;
    }
    const double* key = keys_(buffers) + (token * key_heads_ + head / (heads_ / key_heads_)) * key_width_;
    for (int64_t column = 0; column < value_width_; ++column) {
      double change = values_(buffers)[(token * heads_ + head) * value_width_ + column];
      if (beta_) change = beta_.at(buffers, token, head) * (change - read(buffers, key, column));
      for (int64_t row = 0; row < key_width_; ++row) state[row * value_width_ + column] += key[row] * change;
    }
  }

  /// Writes the heads of the output that read this head's state.
  void answer(const Buffers& buffers, int64_t token, int64_t head) const {
    const int64_t readers = output_heads_ / heads_;
    for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
      const int64_t query_head = reader / (output_heads_ / query_heads_);
      const double* query = queries_(buffers) + (token * query_heads_ + query_head) * key_width_;
      double* out = output_(buffers) + (token * output_heads_ + reader) * value_width_;
      for (int64_t column = 0; column < value_width_; ++column)
        out[column] = scale_ * read(buffers, query, column);
    }
  }

  int64_t batch_;
  int64_t length_;
  int64_t query_heads_;
  int64_t key_heads_;
  int64_t heads_;  // of the values and the state
  int64_t output_heads_;
  int64_t key_width_;
  int64_t value_width_;
  int64_t state_size_;
  double scale_;
  Slot<const double> queries_;
  Slot<const double> keys_;
  Slot<const double> values_;
  Slot<const double> past_;
  PerToken decay_;
  PerToken beta_;
  Slot<double> output_;
  Slot<double> present_;
  Slot<double> states_;
  Slot<double> state_;
};

Body linear_attention_kernel(Operands& operands) {
  return LinearAttention(operands, HeadCounts(operands.op));
}

}  // namespace

OpList linear_attention_ops() {
  static constexpr Op kOps[] = {
      {"LinearAttention", linear_attention, linear_attention_kernel},
  };
  return kOps;
}

}  // namespace shapewright
