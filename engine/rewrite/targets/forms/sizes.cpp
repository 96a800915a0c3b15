// Sizes in the form that an importer can follow.
#include <algorithm>

#include "engine/analysis/facts/progressions.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {

void state_sizes(Proposal& proposal) {
  const Node& node = proposal.node();
  const Shape& shape = proposal.result_shape();
  if (node.is("Expand")) {
    fit_if(proposal.breaches()[0].need == Need::stated_sizes);
    return proposal.give_operand(1, proposal.list(shape));
  }
  fit_if(has_trait(node, Trait::reshape));
  Value* data = proposal.input(0);
  if (std::ranges::count(proposal.breaches(), Need::max_rank, &Breach::need) > 0) {
    // The tensor of too high a rank may be only a stop between two reshapes.
    while (data->producer && has_trait(*data->producer, Trait::reshape) &&
           !proposal.editor().is_protected(*data))
      data = data->producer->inputs[0];
    fit_if(data != node.inputs[0] || proposal.breaches()[0].need != Need::max_rank);
  }
  proposal.give({proposal.restate(data, shape)});
}

void restate_sizes(Proposal& proposal) {
  fit_if(proposal.node().outputs.size() == 1 && proposal.node().regions().empty());
  Value* result = proposal.copy(proposal.node().inputs);
  result->type = proposal.node().outputs[0]->type;
  proposal.give({proposal.restate(result, proposal.result_shape())});
}

void sizes_from_scalars(Proposal& proposal) {
  for (const Breach& breach : proposal.breaches()) {
    const Value* old = proposal.input(breach.operand);
    fit_if(is_list_of_sizes(*old) && !breach.sizes.empty());
    proposal.give_operand(breach.operand, Proposal::shape_of(old).empty() ? proposal.scalar(breach.sizes[0])
                                                                          : proposal.list(breach.sizes));
  }
}

void sizes_as_tensors(Proposal& proposal) {
  for (const Breach& breach : proposal.breaches()) {
    Value* sizes = proposal.input(breach.operand);
    if (breach.need == Need::run_time) {
      // A cast to the same type would be passed over.
      proposal.give_operand(breach.operand,
                            proposal.cast(proposal.cast(sizes, ElementType::uint64), sizes->type.element));
      continue;
    }
    proposal.give_operand(
        breach.operand,
        Proposal::shape_of(sizes).empty()
            ? proposal.restate(proposal.op(proposal.editor().with_list("Unsqueeze", *sizes, "axes", {0})), {})
            : proposal.cast(sizes, ElementType::int64));
  }
}

void hide_positions(Proposal& proposal) {
  Value* places = proposal.input(0);
  const auto line =
      progression_of(*places, [&](Expr claim) { return proposal.scope().proves_quickly(claim); });
  if (!line) throw Unfit{};
  proposal.require(ge(line->first, 0), "that the first element is not negative");
  for (const Expr step : line->steps) proposal.require(ge(step, 0), "that the elements ascend");
  proposal.give_operand(0, proposal.op("Abs", {places}));
}

void store_constant(Proposal& proposal) {
  const Value* value = proposal.node().outputs.at(0);
  fit_if(proposal.node().is("Constant") && value->constant && !value->constant->bytes.empty());
  proposal.give({&proposal.editor().constant(*value->constant)});
}

}  // namespace shapewright::forms
