// An `LSTM`, `GRU` or `RNN` of a fixed length, step by step. `Ops` says what a tensor is: a node to be
// written for a target, or a form in a proof. It has `shape`, `reshape`, `slice`, `transposed`, `product`,
// `apply` (a pointwise op whose first operand has the result's shape) and `join` (along axis 0).
#pragma once

#include <array>

#include "engine/ops/attributes.h"

namespace shapewright {

inline bool is_recurrent(const Node& node) { return node.is("LSTM") || node.is("GRU") || node.is("RNN"); }

template <class Ops, class Data>
class Unrolled {
 public:
  enum Operand : uint8_t { input, weights, recurrence, biases, lengths, first_hidden, first_cell, peepholes };
  /// Each step takes about 15 nodes.
  static constexpr int64_t kMostSteps = 512;

  /// An operand that is null stands for its default.
  Unrolled(Ops& ops, const OpContext& op, std::vector<Data> operands)
      : ops_(ops), op_(op), stated_(op), operands_(std::move(operands)) {
    operands_.resize(peepholes + 1);
  }

  /// The node's results. Empty if it has an option that is not written out, such as peepholes.
  std::vector<Data> results() {
    if (!is_plain()) return {};
    const Shape& shape = ops_.shape(operands_[input]);
    std::vector<std::vector<Data>> parts(op_.node().is("LSTM") ? 3 : 2);
    parts[0].resize(static_cast<size_t>(shape[0].offset() * stated_.directions));
    for (direction_ = 0; direction_ < stated_.directions; ++direction_) {
      run_direction(parts[0]);
      parts[1].push_back(hidden_);
      if (parts.size() > 2) parts[2].push_back(cell_);
    }
    std::vector<Data> all;
    for (const std::vector<Data>& states : parts) {
      Shape whole{stated_.directions, shape[1], size_};
      if (all.empty()) whole.insert(whole.begin(), shape[0]);
      all.push_back(ops_.reshape(ops_.join(states), whole));
    }
    return all;
  }

 private:
  int64_t gates() const { return op_.node().is("LSTM") ? 4 : op_.node().is("GRU") ? 3 : 1; }
  bool resets_product() const { return op_.int_attribute("linear_before_reset", 0) != 0; }

  bool has_usual_activations() const {
    const auto* names = op_.node().template attribute<std::vector<std::string>>("activations");
    if (!names) return !op_.has_attribute("activations");
    const size_t count = gates() == 1 ? 1 : static_cast<size_t>(gates() - 1);
    for (size_t at = 0; at < names->size(); ++at) {
      if ((*names)[at] != (count > 1 && at % count == 0 ? "Sigmoid" : "Tanh")) return false;
    }
    return names->size() == count * static_cast<size_t>(stated_.directions);
  }

  bool is_plain() {
    const auto has_rank = [&](Operand which, size_t rank) {
      return operands_[which] && ops_.shape(operands_[which]).size() == rank;
    };
    if (stated_.batch_first || operands_[lengths] || operands_[peepholes] || !has_usual_activations() ||
        op_.has_attribute("clip") || op_.int_attribute("input_forget", 0) != 0 || !has_rank(input, 3) ||
        !has_rank(recurrence, 3) || !has_rank(weights, 3))
      return false;
    const Shape& shape = ops_.shape(operands_[input]);
    size_ = ops_.shape(operands_[recurrence])[2];
    // The node's definition requires the sizes of the other operands.
    const auto has = [&](Operand which, const Shape& wanted) {
      return ops_.shape(operands_[which]) == wanted;
    };
    const int64_t steps = shape[0].constant().value_or(0);
    const int64_t directions = stated_.directions;
    return steps > 0 && steps <= kMostSteps && has(weights, {directions, gates() * size_, shape[2]}) &&
           has(recurrence, {directions, gates() * size_, size_}) &&
           (!operands_[biases] || has_rank(biases, 2)) &&
           (!operands_[first_hidden] || has_rank(first_hidden, 3)) &&
           (!operands_[first_cell] || has_rank(first_cell, 3));
  }

  /// This direction's part of an operand, or null.
  Data own_part(Operand which) const {
    if (!operands_[which]) return nullptr;
    const Shape& shape = ops_.shape(operands_[which]);
    return ops_.reshape(ops_.slice(operands_[which], 0, direction_, 1),
                        Shape(shape.begin() + 1, shape.end()));
  }

  Data plus(Data a, Data b) const { return a && b ? ops_.apply("Add", {a, b}) : a ? a : b; }
  Data times(Data a, Data b) const { return b ? ops_.apply("Mul", {a, b}) : nullptr; }
  /// The columns of `count` gates, from the one at `first` on.
  Data columns(Data all, int64_t first, int64_t count = 1) const {
    return all ? ops_.slice(all, ops_.shape(all).size() - 1, first * size_, count * size_) : nullptr;
  }

  /// Puts the hidden state after each step at that step's place in `states`.
  void run_direction(std::vector<Data>& states) {
    const Shape& shape = ops_.shape(operands_[input]);
    const int64_t steps = shape[0].offset();
    hidden_ = own_part(first_hidden);
    cell_ = own_part(first_cell);
    matrix_ = ops_.transposed(own_part(recurrence));
    Data both = own_part(biases);
    Data bias = columns(both, 0, gates());
    late_bias_ = columns(both, gates(), gates());
    if (!resets_product()) bias = plus(bias, std::exchange(late_bias_, nullptr));
    Data rows = ops_.reshape(operands_[input], {shape[1] * steps, shape[2]});
    Data given = plus(ops_.product(rows, ops_.transposed(own_part(weights))), bias);
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t place = stated_.is_reverse || direction_ == 1 ? steps - 1 - done : done;
      step(ops_.slice(given, 0, shape[1] * place, shape[1]));
      states[static_cast<size_t>(place * stated_.directions + direction_)] = hidden_;
    }
  }

  Data recurred(Data state, Data matrix) const { return state ? ops_.product(state, matrix) : nullptr; }

  void step(Data given) {
    if (op_.node().is("GRU")) return gru_step(given);
    Data sums = plus(given, recurred(hidden_, matrix_));
    if (op_.node().is("RNN")) {
      hidden_ = ops_.apply("Tanh", {sums});
      return;
    }
    enum Gate : uint8_t { input_gate, output_gate, forget_gate, candidate };
    const auto gate = [&](Gate which) {
      return ops_.apply(which == candidate ? "Tanh" : "Sigmoid", {columns(sums, which)});
    };
    Data kept = cell_ ? times(gate(forget_gate), cell_) : nullptr;
    Data admitted = gate(input_gate);
    cell_ = plus(kept, times(admitted, gate(candidate)));
    Data shown = gate(output_gate);
    hidden_ = times(shown, ops_.apply("Tanh", {cell_}));
  }

  void gru_step(Data given) {
    enum Gate : uint8_t { update_gate, reset_gate, candidate };
    Data recalled = resets_product() ? plus(recurred(hidden_, matrix_), late_bias_)
                                     : recurred(hidden_, columns(matrix_, update_gate, 2));
    const auto gate = [&](Gate which) {
      Data own = columns(given, which);
      return ops_.apply("Sigmoid", {plus(own, columns(recalled, which))});
    };
    Data reset = gate(reset_gate);
    Data memory = resets_product() ? times(reset, columns(recalled, candidate)) : times(reset, hidden_);
    if (!resets_product()) memory = recurred(memory, columns(matrix_, candidate));
    Data fresh = ops_.apply("Tanh", {plus(columns(given, candidate), memory)});
    Data change = hidden_ ? ops_.apply("Sub", {fresh, hidden_}) : fresh;
    hidden_ = ops_.apply("Sub", {fresh, times(gate(update_gate), change)});
  }

  Ops& ops_;
  const OpContext& op_;
  RecurrentAttributes stated_;
  std::vector<Data> operands_;
  Expr size_;  // of the hidden state
  int64_t direction_ = 0;
  Data matrix_ = nullptr;
  Data late_bias_ = nullptr;  // that of the recurrence, where the reset gate scales it
  Data hidden_ = nullptr;     // null for zeros, like the cell
  Data cell_ = nullptr;
};

}  // namespace shapewright
