// `ConvTranspose` in terms of `Conv`.
#include "engine/analysis/inference_context.h"
#include "engine/ops/spatial/phases.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {

void transposed_conv_by_phases(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("ConvTranspose") && proposal.input(1)->constant);
  InferenceContext op(proposal.editor().analysis(), node);
  auto phases = phases_of(op, *node.inputs[1]->constant);
  if (!phases) throw Unfit{};
  for (const Expr extent : std::span(op.shape(0)).subspan(2))
    proposal.require(gt(extent, 0), "that the image is not empty");
  Editor& editor = proposal.editor();
  std::vector operands{node.inputs[0], &editor.new_constant(phases->weights, node.inputs[1]->name)};
  if (const Value* bias = node.input(2)) {
    fit_if(bias->constant && !bias->constant->bytes.empty());
    operands.push_back(&editor.new_constant(phases->repeated(*bias->constant), bias->name));
  }
  Value* data =
      proposal.op({"Conv", operands, {{"group", op.int_attribute("group", 1)}, {"pads", phases->pads}}});
  const Shape convolved = Proposal::shape_of(data);
  for (size_t axis = phases->strides.size(); axis-- > 0;) {
    if (phases->strides[axis] > 1)
      data = proposal.transpose(proposal.reshape(data, phases->view(convolved, axis)), {0, 2, 1, 3});
  }
  data = proposal.reshape(data, phases->interleaved(convolved));
  for (size_t axis = 0; axis < phases->starts.size(); ++axis)
    data = proposal.slice(data, 2 + axis, phases->starts[axis], proposal.result_shape()[2 + axis]);
  proposal.give({data});
}

}  // namespace shapewright::forms
