// `RNN`, `GRU` and `LSTM`. Each sequence of the batch runs on its own, once in each direction.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ops/pointwise/activation.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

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
        batch_first_(operands.op.int_attribute("layout", 0) != 0),
        reversed_(operands.op.string_attribute("direction", "") == "reverse"),
        variant_(operands.op.int_attribute(kind.variant, 0) != 0),
        clip_(std::abs(operands.op.float_attribute("clip", HUGE_VALF))),
        steps_(operands.dims(0)[batch_first_ ? 1 : 0]),
        batch_(operands.dims(0)[batch_first_ ? 0 : 1]),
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
        (batch_first_ ? sequence * directions_ + direction : direction * batch_ + sequence) * size_;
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
      const int64_t time = reversed_ || direction == 1 ? length - 1 - done : done;
      const double* in =
          input_(buffers) + (batch_first_ ? sequence * steps_ + time : time * batch_ + sequence) * width_;
      for (int64_t row = 0; row < rows_; ++row)
        cell.gates[row] = std::inner_product(in, in + width_, weights + row * width_, bias ? bias[row] : 0.0);
      step_(cell);
      const int64_t at = batch_first_ ? (sequence * steps_ + time) * directions_ + direction
                                      : (time * directions_ + direction) * batch_ + sequence;
      if (history_) std::copy_n(cell.hidden, size_, history_(buffers) + at * size_);
    }
    for (const State& state : states_) {
      if (state.last) std::copy_n(state.current(buffers), size_, state.last(buffers) + state_at);
    }
  }

  void (*step_)(const Cell&);
  bool batch_first_;
  bool reversed_;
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

}  // namespace

void add_recurrent_kernels(KernelTable& kernels) {
  kernels.add("RNN", [](Operands& operands) -> Body {
    return Recurrence(operands, {plain_step, 1, {"Tanh"}, ""});
  });
  kernels.add("GRU", [](Operands& operands) -> Body {
    return Recurrence(operands, {gated_step, 3, {"Sigmoid", "Tanh"}, "linear_before_reset"});
  });
  kernels.add("LSTM", [](Operands& operands) -> Body {
    return Recurrence(operands, {memory_step, 4, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"});
  });
}

}  // namespace shapewright::eval
