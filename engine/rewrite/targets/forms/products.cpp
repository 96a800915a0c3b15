// `Einsum` and recurrent layers in terms of `MatMul`.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/ops/linear/einsum.h"
#include "engine/ops/nn/unrolled.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

constexpr size_t kFirstState = 5;

struct NodeOps {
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
  fit_if(proposal.node().is("Einsum"));
  InferenceContext op(proposal.editor().analysis(), proposal.node());
  const auto form = einsum_product(op);
  if (!form) throw Unfit{};
  const auto permuted = [&](Value* data, const std::vector<size_t>& order) {
    return proposal.transpose(data, {order.begin(), order.end()});
  };
  const auto matrices = [&](size_t operand) {
    return proposal.reshape(permuted(proposal.input(operand), form->orders.at(operand)),
                            form->matrices.at(operand));
  };
  Value* result = proposal.op("MatMul", {matrices(0), matrices(1)});
  proposal.give({permuted(proposal.reshape(result, form->result), form->result_order)});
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
