// Sizes in the form that an importer can follow.
#include <algorithm>
#include <map>

#include "engine/analysis/facts/progressions.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/forms/forms.h"
#include "engine/rewrite/targets/regrouping.h"

namespace shapewright::forms {

namespace {

/// `size` as one term, by a minimum that changes nothing.
Value* as_term(Proposal& proposal, Expr size) {
  constexpr int64_t kBeyondAll = INT32_MAX - 1;  // an importer may hold it in 32 bits
  if (!is_sum(size)) return proposal.list({size});
  proposal.require(le(size, kBeyondAll), "that the minimum is the size itself");
  return proposal.op("Min", {proposal.list({size}), proposal.list({kBeyondAll})});
}

Value* as_terms(Proposal& proposal, const Regrouping::Product& product) {
  Value* result = product.number == 1 && !product.factors.empty() ? nullptr : proposal.list({product.number});
  for (const Expr factor : product.factors)
    result = result ? proposal.op("Mul", {result, as_term(proposal, factor)}) : as_term(proposal, factor);
  return result;
}

/// A slice that cuts nothing gives an axis the size as `length` writes it.
Value* with_length(Proposal& proposal, Value* data, size_t axis, Value* length) {
  Value* result =
      proposal.op("Slice", {data, proposal.list({0}), length, proposal.list({static_cast<int64_t>(axis)})});
  result->type = data->type;
  return result;
}

/// Gives each operand the sizes of the earlier ones, where those are equal.
void restate_operands(Proposal& proposal) {
  std::map<size_t, Shape> shapes;
  for (const UnlikeSize& size : unlike_sizes(proposal.node())) {
    Shape& shape =
        shapes.try_emplace(size.operand, Proposal::shape_of(proposal.input(size.operand))).first->second;
    proposal.require(eq(shape[size.axis], size.wanted), "that the two sizes are equal");
    shape[size.axis] = size.wanted;
  }
  for (const auto& [operand, shape] : shapes)
    proposal.give_operand(operand, proposal.restate(proposal.input(operand), shape, proposal.list(shape)));
}

}  // namespace

void sums_as_terms(Proposal& proposal) {
  fit_if(proposal.node().is("Reshape"));
  Value* data = proposal.input(0);
  const Shape& from = Proposal::shape_of(data);
  const Shape& to = proposal.result_shape();
  const Regrouping groups(from, to);
  const auto has_sum = [](const Regrouping::Product& product) {
    return std::ranges::any_of(product.factors, is_sum);
  };
  for (size_t axis = groups.first; const auto& product : groups.before) {
    if (has_sum(product)) data = with_length(proposal, data, axis, as_terms(proposal, product));
    ++axis;
  }
  Value* shape = proposal.op("Shape", {data});
  std::vector<Value*> entries;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const size_t place = axis - groups.first;
    const auto source = static_cast<int64_t>(axis < groups.first ? axis : axis + from.size() - to.size());
    entries.push_back(place < groups.after.size() ? as_terms(proposal, groups.after[place])
                      : to[axis].is_constant()    ? proposal.list({to[axis]})
                                                  : proposal.gather(shape, proposal.list({source}), 0));
  }
  data = proposal.restate(data, to, proposal.concat(std::move(entries), 0));
  for (size_t axis = groups.first; const auto& product : groups.after) {
    if (has_sum(product)) data = with_length(proposal, data, axis, proposal.list({to[axis]}));
    ++axis;
  }
  proposal.give({data});
}

void state_sizes(Proposal& proposal) {
  const Node& node = proposal.node();
  const Shape& shape = proposal.result_shape();
  if (node.is("Expand")) {
    fit_if(proposal.breaches()[0].need == Need::stated_sizes);
    return proposal.give_operand(1, proposal.sizes_of(proposal.input(0), shape));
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
  if (proposal.breaches()[0].need == Need::same_terms) return restate_operands(proposal);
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
