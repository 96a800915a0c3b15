// `RNN`, `GRU` and `LSTM`, step by step.
#include <algorithm>
#include <cmath>

#include "engine/formats/tosa/lowering.h"
#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

enum Operand : size_t {
  kInput,
  kWeights,
  kRecurrence,
  kBiases,
  kLengths,
  kFirstHidden,
  kFirstMemory,
  kPeepholes
};

/// One direction of a layer. Each state is `[batch, size]`.
class Recurrence {
 public:
  Recurrence(const Site& site, int64_t direction, const sw::Dim& batch)
      : site_(site),
        to_(site.to),
        op_(site.node.op()),
        direction_(direction),
        size_(to_.fixed(site.operands[kRecurrence]->shape.at(2), "its hidden size")),
        hidden_(first_state(kFirstHidden, batch)),
        memory_(first_state(kFirstMemory, batch)) {}

  /// The hidden state after each step, by the place of that step in `input`, which is `[steps, batch,
  /// width]`.
  Results run(Result input, int64_t steps, bool is_backward) {
    const Result given = plus_bias(product(input, part(kWeights)), 0);
    Results states(steps);
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t place = is_backward ? steps - 1 - done : done;
      const Result hidden = hidden_;
      const Result memory = memory_;
      step(to_.reshape(to_.cut(given, 0, place, 1), {given->shape[1], given->shape[2]}));
      states[place] = hidden_;
      if (!site_.has(kLengths)) continue;
      // Past the end of its sequence a row gives zeros, and keeps its state.
      const Result lengths = to_.reshape(site_.operands[kLengths], {hidden->shape[0], 1});
      const Result goes_on =
          to_.pointwise("greater", {lengths, to_.like(static_cast<double>(place), lengths)});
      states[place] = to_.pointwise("select", {goes_on, hidden_, to_.like(0, hidden)});
      hidden_ = to_.pointwise("select", {goes_on, hidden_, hidden});
      memory_ = to_.pointwise("select", {goes_on, memory_, memory});
    }
    return states;
  }

  /// ONNX Runtime gives zeros for a sequence of no steps.
  Result last(bool wants_memory) const {
    const Result state = wants_memory ? memory_ : hidden_;
    if (!site_.has(kLengths)) return state;
    const Result lengths = to_.reshape(site_.operands[kLengths], {state->shape[0], 1});
    return to_.pointwise(
        "select", {to_.pointwise("greater", {lengths, to_.like(0, lengths)}), state, to_.like(0, state)});
  }

 private:
  /// This direction's part of an operand.
  Result part(size_t index) const {
    const Result whole = site_.operands[index];
    return to_.reshape(to_.cut(whole, 0, direction_, 1), {whole->shape.begin() + 1, whole->shape.end()});
  }

  Result first_state(size_t index, const sw::Dim& batch) const {
    return site_.has(index) ? part(index)
                            : to_.broadcast(to_.splat(0, site_.operands[kInput]->element, 0), {batch, size_});
  }

  Result gate(Result gates, int64_t index) const {
    return to_.cut(gates, gates->rank() - 1, index * size_, size_);
  }
  Result sum(Result a, Result b) const { return to_.pointwise("add", {a, b}); }
  Result scaled(Result a, Result b) const { return to_.pointwise("mul", {a, b}); }

  Result product(Result x, Result weights) const {
    sw::Shape shape = x->shape;
    shape.back() = weights->shape[0];
    return matrix_product(to_, x, to_.transpose(weights, {1, 0}), shape);
  }

  /// Half 0 of the biases is the input's, and half 1 the recurrence's.
  Result plus_bias(Result gates, int64_t half) const {
    if (!site_.has(kBiases)) return gates;
    const int64_t count = gates->shape.back().constant().value();
    return sum(gates, to_.cut(part(kBiases), 0, half * count, count));
  }

  Result activated(Result x, size_t which, bool is_clipped = true) const {
    const std::vector<std::string> usual = op_ == "RNN" ? std::vector<std::string>{"Tanh"}
                                           : op_ == "GRU"
                                               ? std::vector<std::string>{"Sigmoid", "Tanh"}
                                               : std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"};
    const auto stated = site_.attribute("activations", std::vector<std::string>{});
    const size_t place = direction_ * usual.size() + which;
    const std::string& name = place < stated.size() ? stated[place] : usual[which];
    const double bound = is_clipped ? site_.attribute("clip", HUGE_VALF) : HUGE_VAL;
    x = to_.clamp(x, -bound, bound);
    if (name == "Relu") return to_.clamp(x, 0, HUGE_VAL);
    if (name != "Sigmoid" && name != "Tanh")
      throw sw::Error("its activation '" + printable(name) + "' is not lowered");
    return to_.pointwise(name == "Tanh" ? "tanh" : "sigmoid", {x});
  }

  void step(Result given) {
    const Result recurrent = plus_bias(product(hidden_, part(kRecurrence)), 1);
    if (op_ == "GRU") return step_gru(given, recurrent);
    if (op_ == "LSTM") return step_lstm(sum(given, recurrent));
    hidden_ = activated(sum(given, recurrent), 0);
  }

  /// The gates are update, reset and candidate.
  void step_gru(Result given, Result recurrent) {
    const Result update = activated(sum(gate(given, 0), gate(recurrent, 0)), 0);
    const Result reset = activated(sum(gate(given, 1), gate(recurrent, 1)), 0);
    Result past = scaled(reset, gate(recurrent, 2));
    if (!site_.flag("linear_before_reset")) {
      past = product(scaled(reset, hidden_), to_.cut(part(kRecurrence), 0, 2 * size_, size_));
      if (site_.has(kBiases)) past = sum(past, gate(part(kBiases), 5));
    }
    const Result fresh = activated(sum(gate(given, 2), past), 1);
    hidden_ =
        sum(scaled(to_.pointwise("sub", {to_.like(1, update), update}), fresh), scaled(update, hidden_));
  }

  /// The gates are input, output, forget and candidate.
  void step_lstm(Result gates) {
    const auto opened = [&](int64_t index) {
      const Result own = gate(gates, index);
      return activated(site_.has(kPeepholes) ? sum(own, scaled(gate(part(kPeepholes), index), memory_)) : own,
                       0);
    };
    const Result input = opened(0);
    const Result forget =
        site_.flag("input_forget") ? to_.pointwise("sub", {to_.like(1, input), input}) : opened(2);
    memory_ = sum(scaled(forget, memory_), scaled(input, activated(gate(gates, 3), 1)));
    hidden_ = scaled(opened(1), activated(memory_, 2, false));
  }

  const Site& site_;
  TosaFunction& to_;
  std::string op_;
  int64_t direction_;
  int64_t size_;
  Result hidden_;
  Result memory_;
};

Results recur(const Site& site) {
  constexpr int64_t kMostSteps = 4096;
  TosaFunction& to = site.to;
  if (site.flag("layout")) throw sw::Error("it is lowered with its steps first");
  const Result input = site.operands[kInput];
  const int64_t steps = to.fixed(input->shape.at(0), "the number of its steps");
  if (steps < 1 || steps > kMostSteps) throw sw::Error("it has no steps, or too many to unroll");
  const std::string way = site.word("direction", "forward");
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  std::array<Results, 3> parts{Results(steps * directions)};
  for (int64_t direction = 0; direction < directions; ++direction) {
    Recurrence recurrence(site, direction, input->shape[1]);
    const Results states = recurrence.run(input, steps, way == "reverse" || direction == 1);
    for (int64_t step = 0; step < steps; ++step) parts[0][step * directions + direction] = states[step];
    parts[1].push_back(recurrence.last(false));
    parts[2].push_back(recurrence.last(true));
  }
  Results results;
  for (const sw::Value& output : site.node.outputs())
    results.push_back(output ? to.reshape(to.concat(parts.at(results.size()), 0), output.shape()) : nullptr);
  return results;
}

constexpr Lowering kLowerings[] = {{"RNN", recur}, {"GRU", recur}, {"LSTM", recur}};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
