// `Einsum` and `LSTM` in terms of `MatMul`.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/ops/linear/einsum.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

using Labels = std::vector<size_t>;

constexpr size_t kFirstState = 5;
/// Each step of an LSTM takes about 15 nodes.
constexpr int64_t kMostSteps = 512;

/// The order in which a tensor with the axes `has` has the axes `wanted`.
std::vector<int64_t> order_of(const Labels& has, std::initializer_list<Labels> wanted) {
  std::vector<int64_t> order;
  for (const Labels& group : wanted) {
    for (const size_t label : group) order.push_back(std::ranges::find(has, label) - has.begin());
  }
  fit_if(order.size() == has.size());
  return order;
}

Shape sizes_of(const EinsumEquation& equation, const Labels& labels) {
  Shape sizes;
  for (const size_t label : labels) sizes.push_back(equation.sizes[label]);
  return sizes;
}

/// One direction of an LSTM. Its gates are input, output, forget and candidate.
class Recurrence {
 public:
  Recurrence(Proposal& proposal, int64_t direction)
      : proposal_(proposal),
        direction_(direction),
        batch_(Proposal::shape_of(proposal.input(0))[1]),
        size_(Proposal::shape_of(proposal.input(2))[2]),
        recurrence_(proposal.transpose(part(2), {1, 0})),
        hidden_(part(kFirstState)),
        memory_(part(kFirstState + 1)) {}

  /// The hidden state after each step, by the place of that step in the input.
  std::vector<Value*> run(int64_t steps, bool is_backward) {
    Value* inputs =
        proposal_.reshape(proposal_.input(0), {batch_ * steps, Proposal::shape_of(proposal_.input(0))[2]});
    Value* given = proposal_.op("MatMul", {inputs, proposal_.transpose(part(1), {1, 0})});
    if (Value* biases = part(3)) {
      Value* bias = proposal_.op("Add", {proposal_.slice(biases, 0, 0, 4 * size_),
                                         proposal_.slice(biases, 0, 4 * size_, 4 * size_)});
      given = proposal_.op("Add", {given, bias});
    }
    std::vector<Value*> states(static_cast<size_t>(steps));
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t place = is_backward ? steps - 1 - done : done;
      step(proposal_.slice(given, 0, batch_ * place, batch_));
      states[static_cast<size_t>(place)] = hidden_;
    }
    return states;
  }

  Value* hidden() const { return hidden_; }
  Value* memory() const { return memory_; }

 private:
  /// This direction's part of an operand, or null.
  Value* part(size_t index) const {
    Value* whole = proposal_.node().input(index);
    if (!whole) return nullptr;
    const Shape& shape = Proposal::shape_of(whole);
    return proposal_.reshape(proposal_.slice(whole, 0, direction_, 1), Shape(shape.begin() + 1, shape.end()));
  }

  void step(Value* gates) {
    if (hidden_) gates = proposal_.op("Add", {gates, proposal_.op("MatMul", {hidden_, recurrence_})});
    const auto gate = [&](const char* function, int64_t index) {
      return proposal_.op(function, {proposal_.slice(gates, 1, size_ * index, size_)});
    };
    Value* fresh = proposal_.op("Mul", {gate("Sigmoid", 0), gate("Tanh", 3)});
    memory_ =
        memory_ ? proposal_.op("Add", {proposal_.op("Mul", {gate("Sigmoid", 2), memory_}), fresh}) : fresh;
    hidden_ = proposal_.op("Mul", {gate("Sigmoid", 1), proposal_.op("Tanh", {memory_})});
  }

  Proposal& proposal_;
  int64_t direction_;
  Expr batch_;
  Expr size_;
  Value* recurrence_;
  Value* hidden_;  // null for zeros, like the memory
  Value* memory_;
};

}  // namespace

void einsum_as_matmul(Proposal& proposal) {
  fit_if(proposal.node().is("Einsum") && proposal.node().inputs.size() == 2);
  InferenceContext op(proposal.editor().analysis(), proposal.node());
  const EinsumEquation equation = einsum_equation(op);
  const Labels& left = equation.inputs[0];
  const Labels& right = equation.inputs[1];
  fit_if(sizes_of(equation, left) == op.shape(0) && sizes_of(equation, right) == op.shape(1));
  Labels stack;
  Labels rows;
  Labels columns;
  Labels summed;
  for (size_t label = 0; label < equation.sizes.size(); ++label) {
    const bool is_left = std::ranges::count(left, label) > 0;
    const bool is_right = std::ranges::count(right, label) > 0;
    const bool stays = std::ranges::count(equation.output, label) > 0;
    if (is_left && is_right) (stays ? stack : summed).push_back(label);
    if (is_left != is_right && stays) (is_left ? rows : columns).push_back(label);
  }
  const auto matrices = [&](size_t operand, const Labels& down, const Labels& across) {
    const auto size = [&](const Labels& labels) { return product(sizes_of(equation, labels)); };
    return proposal.reshape(proposal.transpose(proposal.input(operand),
                                               order_of(equation.inputs[operand], {stack, down, across})),
                            {size(stack), size(down), size(across)});
  };
  Value* result = proposal.op("MatMul", {matrices(0, rows, summed), matrices(1, summed, columns)});
  Labels made = stack;
  made.insert(made.end(), rows.begin(), rows.end());
  made.insert(made.end(), columns.begin(), columns.end());
  proposal.give({proposal.transpose(proposal.reshape(result, sizes_of(equation, made)),
                                    order_of(made, {equation.output}))});
}

void unroll_lstm(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("LSTM") && !node.input(4) && !node.input(7));
  const InferenceContext op(proposal.editor().analysis(), node);
  const RecurrentAttributes stated(op);
  fit_if(!stated.batch_first && !op.has_attribute("activations") && !op.has_attribute("clip") &&
         op.int_attribute("input_forget", 0) == 0);
  const Shape& input = op.shape(0, 3, 3);
  const Expr size = op.shape(2, 3, 3)[2];
  const int64_t steps = input[0].constant().value_or(0);
  fit_if(steps > 0 && steps <= kMostSteps && op.shape(1) == Shape{stated.directions, 4 * size, input[2]} &&
         op.shape(2) == Shape{stated.directions, 4 * size, size});
  std::vector<std::vector<Value*>> parts(3);
  parts[0].resize(static_cast<size_t>(steps * stated.directions));
  for (int64_t direction = 0; direction < stated.directions; ++direction) {
    Recurrence recurrence(proposal, direction);
    for (int64_t at = direction; Value * state : recurrence.run(steps, stated.is_reverse || direction == 1))
      parts[0][static_cast<size_t>(std::exchange(at, at + stated.directions))] = state;
    parts[1].push_back(recurrence.hidden());
    parts[2].push_back(recurrence.memory());
  }
  std::vector<Value*> results(node.outputs.size());
  for (size_t index = 0; index < results.size(); ++index) {
    if (node.outputs[index])
      results[index] =
          proposal.reshape(proposal.concat(parts.at(index), 0), Proposal::shape_of(node.outputs[index]));
  }
  proposal.give(std::move(results));
}

void zero_first_state(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("LSTM") || node.is("GRU") || node.is("RNN"));
  const InferenceContext op(proposal.editor().analysis(), node);
  const RecurrentAttributes stated(op);
  Shape state{stated.directions, op.shape(0, 3, 3)[stated.batch_first ? 0 : 1], op.shape(2, 3, 3)[2]};
  if (stated.batch_first) std::swap(state[0], state[1]);
  Value* zeros = proposal.filled(nullptr, state);
  for (const Breach& breach : proposal.breaches()) {
    fit_if(breach.operand == kFirstState || (breach.operand == kFirstState + 1 && node.is("LSTM")));
    proposal.give_operand(breach.operand, zeros);
  }
}

}  // namespace shapewright::forms
