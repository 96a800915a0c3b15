// Layers that hand a state from one call to the next: `CausalConvWithState` and `LinearAttention`.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

Body causal_convolution(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t rows = dims[0] * dims[1];
  const int64_t length = dims[2];
  const int64_t taps = operands.dims(1)[2];
  const int64_t dilation = operands.op.int_attribute("dilation", 1);
  const int64_t history = (taps - 1) * dilation;
  return [=, activates = operands.choice("activation", {"none", "silu", "swish"}) != 0,
          input = operands.input<double>(0), weights = operands.input<double>(1),
          bias = operands.optional_input<double>(2, dims[1]),
          past = operands.optional_input<double>(3, rows * history), output = operands.output<double>(0),
          present = operands.output<double>(1)](const Buffers& buffers) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t channel = row % dims[1];
      const auto sample = [&](int64_t at) {
        if (at >= history) return input(buffers)[row * length + at - history];
        return past ? past(buffers)[row * history + at] : 0;
      };
      for (int64_t at = 0; output && at < length; ++at) {
        double sum = bias ? bias(buffers)[channel] : 0;
        for (int64_t tap = 0; tap < taps; ++tap)
          sum += weights(buffers)[channel * taps + tap] * sample(at + tap * dilation);
        output(buffers)[row * length + at] = activates ? sum * sigmoid(sum) : sum;
      }
      for (int64_t at = 0; present && at < history; ++at)
        present(buffers)[row * history + at] = sample(length + at);
    }
  };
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
  explicit LinearAttention(Operands& operands)
      : batch_(operands.dims(0)[0]),
        length_(operands.dims(0)[1]),
        query_heads_(operands.op.int_attribute("q_num_heads")),
        key_heads_(operands.op.int_attribute("kv_num_heads")),
        heads_(std::max(key_heads_, operands.op.int_attribute("v_num_heads", 0))),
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

}  // namespace

void add_stateful_kernels(KernelTable& kernels) {
  kernels.add("CausalConvWithState", causal_convolution);
  kernels.add("LinearAttention", [](Operands& operands) -> Body { return LinearAttention(operands); });
}

}  // namespace shapewright::eval
