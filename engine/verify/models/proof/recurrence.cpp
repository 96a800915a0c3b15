#include "engine/verify/models/proof/recurrence.h"

#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/verify/models/proof/movement.h"

namespace shapewright::proof {
namespace {

enum Operand : uint8_t {
  input,
  weights,
  recurrence,
  biases,
  lengths,
  first_hidden,
  first_cell,
  peepholes,
  operand_count
};
enum Gate : uint8_t { input_gate, output_gate, forget_gate, candidate, gate_count };

constexpr int64_t kMostSteps = 1024;

class Direction {
 public:
  Direction(Forms& forms, const OpaquePart& opaque_part, std::span<Form* const> operands, int64_t number)
      : forms_(forms),
        opaque_part_(opaque_part),
        operands_(operands),
        number_(number),
        state_{operands[input]->shape[1], operands[recurrence]->shape[2]},
        hidden_(own_part(first_hidden)),
        cell_(own_part(first_cell)) {}

  /// The hidden state at each place of the input.
  std::vector<Form*> run(bool is_backward) {
    const Shape& shape = operands_[input]->shape;
    const Expr width = gate_count * state_[1];
    Form* given =
        &times_weights(reshaped(forms_, *operands_[input], {shape[0] * shape[1], shape[2]}), weights);
    if (Form* both = own_part(biases))
      given = op("Add", {given, op("Add", {&window(forms_, *both, {width}, {0}),
                                           &window(forms_, *both, {width}, {width})})});
    std::vector<Form*> states(static_cast<size_t>(shape[0].offset()));
    for (size_t step = 0; step < states.size(); ++step) {
      const size_t place = is_backward ? states.size() - 1 - step : step;
      advance(&window(forms_, *given, {state_[0], width}, {state_[0] * static_cast<int64_t>(place)}));
      states[place] = hidden_;
    }
    return states;
  }

  Form* hidden() const { return hidden_; }
  Form* cell() const { return cell_; }

 private:
  /// Null for an operand that is left out, or all zeros.
  Form* own_part(Operand which) {
    Form* whole = operands_[which];
    if (!whole || (whole->number == 0 && which >= biases)) return nullptr;
    Shape one = whole->shape;
    one[0] = 1;
    return &reshaped(forms_, window(forms_, *whole, one, {number_}), Shape(one.begin() + 1, one.end()));
  }

  Form* op(const char* function, const std::vector<Form*>& operands) {
    return &applied(forms_, function, operands[0]->element_type(), operands[0]->shape, operands);
  }

  Form& times_weights(Form& rows, Operand which) {
    Form& matrix = permuted(forms_, *own_part(which), {1, 0});
    return opaque_part_("MatMul", {&rows, &matrix}, {rows.shape[0], matrix.shape[1]});
  }

  void advance(Form* sums) {
    if (hidden_) sums = op("Add", {sums, &times_weights(*hidden_, recurrence)});
    const auto gate = [&](Gate which) {
      return op(which == candidate ? "Tanh" : "Sigmoid",
                {&window(forms_, *sums, state_, {0, which * state_[1]})});
    };
    Form* added = op("Mul", {gate(input_gate), gate(candidate)});
    cell_ = cell_ ? op("Add", {op("Mul", {gate(forget_gate), cell_}), added}) : added;
    hidden_ = op("Mul", {gate(output_gate), op("Tanh", {cell_})});
  }

  Forms& forms_;
  const OpaquePart& opaque_part_;
  std::span<Form* const> operands_;
  int64_t number_;
  Shape state_;
  Form* hidden_;
  Form* cell_;
};

bool is_plain(const InferenceContext& op, std::span<Form* const> operands, int64_t directions) {
  const auto has_rank_3 = [&](Operand which) {
    return operands[which] && operands[which]->shape.size() == 3;
  };
  if (operands[lengths] || operands[peepholes] || op.has_attribute("activations") ||
      op.has_attribute("clip") || op.int_attribute("input_forget", 0) != 0 || !has_rank_3(input) ||
      !has_rank_3(recurrence) || !has_rank_3(weights))
    return false;
  const Shape& shape = operands[input]->shape;
  const Expr size = operands[recurrence]->shape[2];
  const auto has = [&](Operand which, const Shape& wanted) {
    return !operands[which] || operands[which]->shape == wanted;
  };
  const int64_t steps = shape[0].constant().value_or(0);
  return steps > 0 && steps <= kMostSteps && has(weights, {directions, gate_count * size, shape[2]}) &&
         has(recurrence, {directions, gate_count * size, size}) &&
         has(biases, {directions, 2 * gate_count * size}) &&
         has(first_hidden, {directions, shape[1], size}) && has(first_cell, {directions, shape[1], size});
}

}  // namespace

std::vector<Form*> lstm_forms(const Node& node, Side& side, Forms& forms, const OpaquePart& opaque_part) {
  const InferenceContext op(side.analysis, node);
  const RecurrentAttributes stated(op);
  std::vector<Form*> operands = side.operands(node);
  operands.resize(operand_count);
  if (stated.batch_first || !is_plain(op, operands, stated.directions)) return {};
  const Shape& shape = operands[input]->shape;
  std::array<std::vector<Form*>, 3> parts;
  parts[0].resize(static_cast<size_t>(shape[0].offset() * stated.directions));
  for (int64_t number = 0; number < stated.directions; ++number) {
    Direction direction(forms, opaque_part, operands, number);
    const std::vector<Form*> states = direction.run(stated.is_reverse || number == 1);
    for (int64_t place = 0; place < std::ssize(states); ++place)
      parts[0][static_cast<size_t>(place * stated.directions + number)] = states[static_cast<size_t>(place)];
    parts[1].push_back(direction.hidden());
    parts[2].push_back(direction.cell());
  }
  std::vector<Form*> results;
  for (const std::vector<Form*>& states : parts) {
    const Expr size = states[0]->shape[1];
    Shape whole{stated.directions, shape[1], size};
    if (results.empty()) whole.insert(whole.begin(), shape[0]);
    results.push_back(
        &reshaped(forms, joined(forms, states, {std::ssize(states) * shape[1], size}, 0), whole));
  }
  return results;
}

}  // namespace shapewright::proof
