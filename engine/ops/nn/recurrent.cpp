// `RNN`, `GRU` and `LSTM`. The kernel runs each sequence of the batch on its own, once in each direction.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/pointwise/activation.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// Inputs: X, W, R, B, the lengths, the first hidden and cell states, and the peepholes.
template <int64_t kGates>
void recurrent(OpContext& op) {
  for (size_t output = 0; output < op.output_count(); ++output) op.set_element(output, op.element(0));
  const RecurrentAttributes stated(op);
  const bool batch_first = stated.batch_first;
  const Shape input = shape_of_rank(op, 0, 3);
  const Expr steps = input[batch_first ? 1 : 0];
  const Expr batch = input[batch_first ? 0 : 1];
  const int64_t directions = stated.directions;
  const Expr hidden =
      op.has_attribute("hidden_size") ? positive_attribute(op, "hidden_size") : shape_of_rank(op, 2, 3)[2];
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};

  if (op.node().domain.empty()) {  // the quantised LSTM stores its weights transposed
    expect_shape(op, 1, {directions, kGates * hidden, input[2]});
    expect_shape(op, 2, {directions, kGates * hidden, hidden});
  }
  require_shape(op, 3, {directions, 2 * kGates * hidden});
  require_shape(op, 4, {batch});
  require_shape(op, 5, state);
  require_shape(op, 6, state);
  require_shape(op, 7, {directions, 3 * hidden});

  op.set_shape(
      0, batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  op.set_shape(1, state);
  op.set_shape(2, state);
}

/// One direction's parameters and one sequence's state.
struct Cell {
  int64_t size;
  const double* recurrence;
  const double* recurrent_bias;  // may be null, like the peepholes
  const double* peepholes;
  const Activation* activations;
  double clip;
  bool variant;   // a GRU's linear_before_reset, an LSTM's input_forget
  double* gates;  // on entry to a step, what the input contributes
  double* hidden;
  double* memory;  // an LSTM's cell state, and scratch for a GRU

  /// What `state` contributes to one unit of a gate.
  double recur(int64_t gate, int64_t unit, const double* state) const {
    const int64_t row = gate * size + unit;
    return std::inner_product(state, state + size, recurrence + row * size,
                              recurrent_bias ? recurrent_bias[row] : 0.0);
  }
  void add_recurrence(int64_t gate_count) const {
    for (int64_t row = 0; row < gate_count * size; ++row) gates[row] += recur(row / size, row % size, hidden);
  }
  double activate(size_t function, double x) const {
    return activations[function](std::clamp(x, -clip, clip));
  }
};

void plain_step(const Cell& cell) {
  cell.add_recurrence(1);
  for (int64_t unit = 0; unit < cell.size; ++unit) cell.hidden[unit] = cell.activate(0, cell.gates[unit]);
}

/// The gates are update, reset and candidate.
void gated_step(const Cell& cell) {
  cell.add_recurrence(2);
  const double* reset = cell.gates + cell.size;
  double* candidate = cell.gates + 2 * cell.size;
  for (int64_t row = 0; row < 2 * cell.size; ++row) cell.gates[row] = cell.activate(0, cell.gates[row]);
  for (int64_t unit = 0; unit < cell.size; ++unit)
    cell.memory[unit] = cell.hidden[unit] * (cell.variant ? 1 : reset[unit]);
  for (int64_t unit = 0; unit < cell.size; ++unit) {
    candidate[unit] += cell.recur(2, unit, cell.memory) * (cell.variant ? reset[unit] : 1);
    cell.hidden[unit] = std::lerp(cell.activate(1, candidate[unit]), cell.hidden[unit], cell.gates[unit]);
  }
}

/// The gates are input, output, forget and candidate.
void memory_step(const Cell& cell) {
  cell.add_recurrence(4);
  for (int64_t unit = 0; unit < cell.size; ++unit) {
    double& memory = cell.memory[unit];
    const auto gate = [&](int64_t index) {
      const int64_t row = index * cell.size + unit;
      return cell.activate(0, cell.gates[row] + (cell.peepholes ? cell.peepholes[row] * memory : 0));
    };
    memory = (cell.variant ? 1 - gate(0) : gate(2)) * memory +
             gate(0) * cell.activate(1, cell.gates[3 * cell.size + unit]);
    cell.hidden[unit] = gate(1) * cell.activations[2](memory);
  }
}

struct CellKind {
  void (*step)(const Cell&);
  int64_t gates;
  std::vector<std::string> activations;
  const char* variant;
};

/// Those of all directions. The lists of alphas and betas have an entry for each function that takes one.
std::vector<Activation> activations_of(const Node& node, const CellKind& kind, size_t directions) {
  const auto* stated = node.attribute<std::vector<std::string>>("activations");
  const size_t count = kind.activations.size() * directions;
  if (stated && stated->size() < count) throw CannotRun{fmt::format("it needs {} activations", count)};
  const auto take = [&](std::string_view list, size_t& taken, float& parameter) {
    const auto* values = node.attribute<std::vector<float>>(list);
    if (values && taken < values->size()) parameter = (*values)[taken++];
  };
  std::vector<Activation> activations;
  for (size_t index = 0, alphas = 0, betas = 0; index < count; ++index) {
    Activation next =
        find_activation(stated ? (*stated)[index] : kind.activations[index % kind.activations.size()]);
    if (!next.alpha_name.empty()) take("activation_alpha", alphas, next.alpha);
    if (!next.beta_name.empty()) take("activation_beta", betas, next.beta);
    activations.push_back(next);
  }
  return activations;
}

class Recurrence {
 public:
  Recurrence(Operands& operands, const CellKind& kind)
      : step_(kind.step),
        stated_(operands.op),
        variant_(operands.op.int_attribute(kind.variant, 0) != 0),
        clip_(std::abs(operands.op.float_attribute("clip", HUGE_VALF))),
        steps_(operands.dims(0)[stated_.batch_first ? 1 : 0]),
        batch_(operands.dims(0)[stated_.batch_first ? 0 : 1]),
        width_(operands.dims(0)[2]),
        directions_(operands.dims(2)[0]),
        size_(operands.dims(2)[2]),
        rows_(kind.gates * size_),
        activations_(activations_of(operands.op.node(), kind, directions_)),
        input_(operands.input<double>(0)),
        weights_(operands.input<double>(1)),
        recurrence_(operands.input<double>(2)),
        bias_(operands.optional_input<double>(3, directions_ * 2 * rows_)),
        lengths_(operands.optional_input<int64_t>(4, batch_)),
        peepholes_(operands.optional_input<double>(7, directions_ * 3 * size_)),
        history_(operands.output<double>(0)),
        gates_(operands.scratch<double>(rows_)) {
    for (size_t index = 0; index < states_.size(); ++index) {
      states_[index] = {operands.optional_input<double>(5 + index, directions_ * batch_ * size_),
                        operands.scratch<double>(size_), operands.output<double>(1 + index)};
    }
  }

  void operator()(const Buffers& buffers) const {
    if (history_) std::fill_n(history_(buffers), steps_ * directions_ * batch_ * size_, 0);
    for (int64_t index = 0; index < directions_ * batch_; ++index)
      run_sequence(buffers, index / batch_, index % batch_);
  }

 private:
  struct State {
    Slot<const double> first;
    Slot<double> current;
    Slot<double> last;
  };

  void run_sequence(const Buffers& buffers, int64_t direction, int64_t sequence) const {
    const int64_t length = lengths_ ? lengths_(buffers)[sequence] : steps_;
    if (length < 0 || length > steps_)
      throw CannotRun{fmt::format("a sequence length of {} is outside [0, {}]", length, steps_)};
    const int64_t state_at =
        (stated_.batch_first ? sequence * directions_ + direction : direction * batch_ + sequence) * size_;
    for (const State& state : states_) {
      std::fill_n(state.current(buffers), size_, 0);
      // ONNX Runtime ends an empty sequence in a state of zeros, whatever it starts in.
      if (state.first && length > 0)
        std::copy_n(state.first(buffers) + state_at, size_, state.current(buffers));
    }
    const double* bias = bias_ ? bias_(buffers) + direction * 2 * rows_ : nullptr;
    const Cell cell{size_,
                    recurrence_(buffers) + direction * rows_ * size_,
                    bias ? bias + rows_ : nullptr,
                    peepholes_ ? peepholes_(buffers) + direction * 3 * size_ : nullptr,
                    &activations_[direction * activations_.size() / directions_],
                    clip_,
                    variant_,
                    gates_(buffers),
                    states_[0].current(buffers),
                    states_[1].current(buffers)};
    const double* weights = weights_(buffers) + direction * rows_ * width_;
    for (int64_t done = 0; done < length; ++done) {
      const int64_t time = stated_.is_reverse || direction == 1 ? length - 1 - done : done;
      const double* in = input_(buffers) +
                         (stated_.batch_first ? sequence * steps_ + time : time * batch_ + sequence) * width_;
      for (int64_t row = 0; row < rows_; ++row)
        cell.gates[row] = std::inner_product(in, in + width_, weights + row * width_, bias ? bias[row] : 0.0);
      step_(cell);
      const int64_t at = stated_.batch_first ? (sequence * steps_ + time) * directions_ + direction
                                             : (time * directions_ + direction) * batch_ + sequence;
      if (history_) std::copy_n(cell.hidden, size_, history_(buffers) + at * size_);
    }
    for (const State& state : states_) {
      if (state.last) std::copy_n(state.current(buffers), size_, state.last(buffers) + state_at);
    }
  }

  void (*step_)(const Cell&);
  RecurrentAttributes stated_;
  bool variant_;
  double clip_;
  int64_t steps_;
  int64_t batch_;
  int64_t width_;
  int64_t directions_;
  int64_t size_;
  int64_t rows_;
  std::vector<Activation> activations_;
  Slot<const double> input_;
  Slot<const double> weights_;
  Slot<const double> recurrence_;
  Slot<const double> bias_;
  Slot<const int64_t> lengths_;
  Slot<const double> peepholes_;
  Slot<double> history_;
  Slot<double> gates_;
  std::array<State, 2> states_;  // hidden and cell
};

Body plain_kernel(Operands& operands) { return Recurrence(operands, {plain_step, 1, {"Tanh"}, ""}); }

Body gated_kernel(Operands& operands) {
  return Recurrence(operands, {gated_step, 3, {"Sigmoid", "Tanh"}, "linear_before_reset"});
}

Body memory_kernel(Operands& operands) {
  return Recurrence(operands, {memory_step, 4, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"});
}

}  // namespace

RecurrentAttributes::RecurrentAttributes(const OpContext& op)
    : batch_first(op.int_attribute("layout", 0) != 0) {
  const size_t direction = choice_attribute(op, "direction", {"forward", "reverse", "bidirectional"});
  is_reverse = direction == 1;
  directions = direction == 2 ? 2 : 1;
}

OpList recurrent_ops() {
  static constexpr Op kOps[] = {
      {"RNN", recurrent<1>, plain_kernel},
      {"GRU", recurrent<3>, gated_kernel},
      {"LSTM", recurrent<4>, memory_kernel},
      {"com.microsoft.DynamicQuantizeLSTM", recurrent<4>},
  };
  return kOps;
}

}  // namespace shapewright
