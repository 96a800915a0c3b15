// `Expand` in other terms, and a lower rank for ops that treat neighbouring axes alike.
#include <algorithm>
#include <numeric>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

constexpr int64_t kMostCopies = 64;
constexpr int64_t kSinceBroadcasting = 7;

/// An axis joins the one before it where `joins` says so.
Shape merged(const Shape& shape, const std::vector<bool>& joins) {
  Shape result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!joins[axis]) result.emplace_back(1);
    result.back() *= shape[axis];
  }
  return result;
}

/// Unfit unless some axis joins another.
int64_t merged_place(const std::vector<bool>& joins, size_t axis) {
  fit_if(std::ranges::count(joins, true) > 0);
  return std::count(joins.begin(), joins.begin() + static_cast<ptrdiff_t>(axis), false);
}

Value* merged_transpose(Proposal& proposal, const InferenceContext& op) {
  const Shape& shape = op.shape(0);
  const auto order = op.ints_attribute("perm");
  fit_if(order && order->size() == shape.size());
  // Axes of length 1 are left out, so that they part no others.
  Shape kept;
  std::vector<int64_t> places;
  for (const Expr size : shape) {
    places.push_back(std::ssize(kept));
    if (size != 1) kept.push_back(size);
  }
  std::vector<bool> joins(kept.size());
  std::vector<int64_t> heads;
  for (int64_t last = -2; const int64_t axis : *order) {
    if (shape.at(static_cast<size_t>(axis)) == 1) continue;
    const int64_t place = places[static_cast<size_t>(axis)];
    joins[static_cast<size_t>(place)] = place == last + 1;
    if (place != last + 1) heads.push_back(place);
    last = place;
  }
  fit_if(heads.size() < shape.size());
  for (int64_t& head : heads) head = std::count(joins.begin(), joins.begin() + head, false);
  return proposal.transpose(proposal.reshape(proposal.input(0), merged(kept, joins)), heads);
}

/// Two axes merge if each operand has both in full, or broadcasts along both.
Value* merged_pointwise(Proposal& proposal) {
  const Shape& shape = proposal.result_shape();
  const bool is_expand = proposal.node().is("Expand");
  std::vector<Value*> operands = proposal.node().inputs;
  const auto tensors = std::span(operands).first(is_expand ? 1 : operands.size());
  std::vector<bool> joins(shape.size(), true);
  joins.at(0) = false;
  for (const Value* operand : tensors) {
    const Shape own = with_rank(operand ? Proposal::shape_of(operand) : Shape{}, shape.size());
    std::optional<bool> was_full;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      fit_if(own[axis] == 1 || own[axis] == shape[axis]);
      if (shape[axis] == 1) continue;
      if (was_full && *was_full != (own[axis] != 1)) joins[axis] = false;
      was_full = own[axis] != 1;
    }
  }
  fit_if(std::ranges::count(joins, true) > 0);
  for (Value*& operand : tensors) {
    if (operand && !Proposal::shape_of(operand).empty())
      operand =
          proposal.reshape(operand, merged(with_rank(Proposal::shape_of(operand), shape.size()), joins));
  }
  if (is_expand) operands[1] = proposal.list(merged(shape, joins));
  return proposal.copy(std::move(operands));
}

/// The axes before `axis` become one, and so do those after it.
std::vector<bool> joins_around(size_t axis, size_t rank) {
  std::vector<bool> joins(rank);
  for (size_t at = 1; at < rank; ++at) joins[at] = at != axis && at != axis + 1;
  return joins;
}

Value* merged_concat(Proposal& proposal, const InferenceContext& op) {
  const size_t axis = concat_axis(op, op.shape(0).size());
  const std::vector<bool> joins = joins_around(axis, op.shape(0).size());
  std::vector<Value*> parts = proposal.node().inputs;
  for (Value*& part : parts) part = proposal.reshape(part, merged(Proposal::shape_of(part), joins));
  return proposal.concat(std::move(parts), static_cast<size_t>(merged_place(joins, axis)));
}

/// Of a `Split`, or a `Slice` of one axis.
std::vector<Value*> merged_cuts(Proposal& proposal, InferenceContext& op) {
  op_of(proposal.node())->define(op);
  const Shape& shape = op.shape(0);
  std::vector<Value*> results;
  for (size_t index = 0; index < proposal.node().outputs.size(); ++index) {
    const Shape& part = Proposal::shape_of(proposal.node().outputs[index]);
    const auto axis = static_cast<size_t>(std::ranges::mismatch(part, shape).in1 - part.begin());
    const auto& movement = op.results()[index].movement;
    if (axis == shape.size() || !movement || !movement->axes) throw Unfit{};
    for (size_t other = 0; other < shape.size(); ++other)
      fit_if((*movement->axes)[other].step == 1 && (other == axis || part[other] == shape[other]));
    const std::vector<bool> joins = joins_around(axis, shape.size());
    Value* cut = proposal.slice(proposal.reshape(proposal.input(0), merged(shape, joins)),
                                static_cast<size_t>(merged_place(joins, axis)), (*movement->axes)[axis].start,
                                part[axis]);
    results.push_back(proposal.reshape(cut, part));
  }
  return results;
}

}  // namespace

Shape with_rank(const Shape& shape, size_t rank) {
  fit_if(shape.size() <= rank);
  Shape longer(rank - shape.size(), 1);
  longer.insert(longer.end(), shape.begin(), shape.end());
  return longer;
}

void expand_as_copies(Proposal& proposal) {
  fit_if(proposal.node().is("Expand") || proposal.node().is("Tile"));
  const Shape& shape = proposal.result_shape();
  const Shape from = with_rank(Proposal::shape_of(proposal.input(0)), shape.size());
  Shape repeats(shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (from[axis] == shape[axis]) continue;
    fit_if(from[axis].is_constant() && from[axis] != 0);
    repeats[axis] = floor_div(shape[axis], from[axis]);
  }
  Value* data = proposal.reshape(proposal.input(0), from);
  if (proposal.target().has_op("Tile"))
    return proposal.give({proposal.op("Tile", {data, proposal.list(repeats)})});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    fit_if(repeats[axis].is_constant() && repeats[axis].offset() <= kMostCopies);
    data = proposal.concat(std::vector(static_cast<size_t>(repeats[axis].offset()), data), axis);
  }
  proposal.give({data});
}

void merge_axes(Proposal& proposal) {
  const Node& node = proposal.node();
  InferenceContext op(proposal.editor().analysis(), node);
  if (node.is("Split") || node.is("Slice")) return proposal.give(merged_cuts(proposal, op));
  const bool broadcasts =
      node.is("Expand") || (has_trait(node, Trait::pointwise) && op.opset() >= kSinceBroadcasting);
  fit_if(broadcasts || node.is("Transpose") || node.is("Concat"));
  // The axes are parted again for each reader, so nothing is won if all of those are left to another device.
  const auto may_be_taken = [&](Use use) { return is_output(use) || proposal.target().has_op(use.node->op); };
  fit_if(std::ranges::any_of(node.outputs[0]->uses, may_be_taken));
  Value* result = broadcasts          ? merged_pointwise(proposal)
                  : node.is("Concat") ? merged_concat(proposal, op)
                                      : merged_transpose(proposal, op);
  proposal.give({proposal.reshape(result, proposal.result_shape())});
}

}  // namespace shapewright::forms
