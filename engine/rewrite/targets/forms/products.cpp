// `Einsum` and recurrent layers in terms of `MatMul`.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/ops/linear/einsum.h"
#include "engine/ops/nn/unrolled.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

using Labels = std::vector<size_t>;

constexpr size_t kFirstState = 5;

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

struct NodeOps {
  using Data = Value*;

  static const Shape& shape(const Value* data) { return Proposal::shape_of(data); }
  Value* reshape(Value* data, const Shape& to) const { return proposal.reshape(data, to); }
  Value* transposed(Value* matrix) const { return proposal.transpose(matrix, {1, 0}); }
  Value* slice(Value* data, size_t axis, Expr start, Expr count) const {
    return proposal.slice(data, axis, start, count);
  }
  Value* apply(const char* op, std::vector<Value*> inputs) const {
    return proposal.op(op, std::move(inputs));
  }
  Value* join(std::vector<Value*> parts) const { return proposal.concat(std::move(parts), 0); }
  Value* product(Value* rows, Value* matrix) const { return apply("MatMul", {rows, matrix}); }

  Proposal& proposal;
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

void unroll_recurrence(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(is_recurrent(node));
  const InferenceContext op(proposal.editor().analysis(), node);
  NodeOps ops{proposal};
  std::vector<Value*> results = Unrolled(ops, op, node.inputs).results();
  fit_if(results.size() >= node.outputs.size());
  results.resize(node.outputs.size());
  proposal.give(std::move(results));
}

void zero_first_state(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(is_recurrent(node));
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
