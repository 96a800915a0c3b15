// A `Pad` by computed amounts, or for a back end that has none.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

constexpr int64_t kSinceOperands = 11;
/// More than this is not worth padding by, only to cut most of it away.
constexpr int64_t kWidestMargin = 1024;
/// A wider reflection is one reversed slice.
constexpr int64_t kMostSingleSlices = 8;

struct Padding {
  explicit Padding(Proposal& proposal) {
    fit_if(proposal.node().is("Pad") && proposal.opset() >= kSinceOperands);
    const InferenceContext op(proposal.editor().analysis(), proposal.node());
    mode = pad_mode(op);
    amounts = pad_amounts(op);
    fit_if(mode != PadMode::wrap);
    // A Pad refuses any other fill in every mode, where an Expand would broadcast it.
    if (const Value* fill = proposal.node().input(2)) {
      const Shape& shape = Proposal::shape_of(fill);
      fit_if(shape.empty() || shape == Shape{1});
    }
  }

  PadMode mode;
  std::vector<PadAmounts> amounts;
};

/// The least constant that `amount` is proved not to exceed, and 0 at least.
int64_t margin_for(Proposal& proposal, Expr amount) {
  if (amount.is_constant()) return std::max<int64_t>(amount.offset(), 0);
  proposal.require(le(amount, kWidestMargin), "that the amount is bounded");
  int64_t low = 0;
  for (int64_t high = kWidestMargin; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (proposal.scope().proves(le(amount, middle))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  proposal.require(le(amount, low), "that the constant amount is enough");
  return low;
}

/// What goes before or after `data` on `axis`.
std::vector<Value*> margin(Proposal& proposal, Value* data, size_t axis, Expr amount, PadMode mode,
                           bool is_before) {
  if (amount == 0) return {};
  Shape shape = Proposal::shape_of(data);
  const Expr extent = std::exchange(shape[axis], amount);
  if (mode == PadMode::constant) return {proposal.filled(proposal.node().input(2), shape)};
  fit_if(amount.is_constant() && amount.offset() <= kWidestMargin);
  proposal.require(gt(extent, mode == PadMode::edge ? 0 : amount), "that the axis is long enough");
  if (mode == PadMode::edge)
    return std::vector(static_cast<size_t>(amount.offset()),
                       proposal.slice(data, axis, is_before ? 0 : extent - 1, 1));
  if (amount.offset() > kMostSingleSlices) {
    // Bounds that count from the end stay right where the reflection reaches the first element.
    const Expr start = is_before ? amount : Expr(-2);
    Value* mirrored =
        proposal.op("Slice", {data, proposal.list({start}), proposal.list({start - amount}),
                              proposal.list({static_cast<int64_t>(axis)}), proposal.list({-1})});
    mirrored->type.shape = std::move(shape);
    return {mirrored};
  }
  std::vector<Value*> parts;
  parts.reserve(static_cast<size_t>(amount.offset()));
  for (int64_t at = 0; at < amount.offset(); ++at)
    parts.push_back(proposal.slice(data, axis, is_before ? amount - at : extent - 2 - at, 1));
  return parts;
}

}  // namespace

void pad_then_slice(Proposal& proposal) {
  const auto [mode, amounts] = Padding(proposal);
  const Shape& shape = Proposal::shape_of(proposal.input(0));
  fit_if(std::ranges::all_of(proposal.breaches(), [](const Breach& breach) { return breach.operand == 1; }));
  Shape margins(2 * shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = amounts[axis];
    const Expr widest = max(margins[axis] = margin_for(proposal, before),
                            margins[shape.size() + axis] = margin_for(proposal, after));
    if (mode == PadMode::constant || (before == 0 && after == 0)) continue;
    proposal.require(ge(before, 0) && ge(after, 0), "that nothing is cropped");
    proposal.require(
        gt(shape[axis], mode == PadMode::edge ? 0 : widest) || (gt(shape[axis], 0) && is_empty(shape)),
        "that the axis is long enough");
  }
  Value* data = proposal.input(0);
  if (std::ranges::count(margins, Expr(0)) < std::ssize(margins)) {
    std::vector<Value*> operands{data, proposal.list(margins)};
    if (Value* fill = proposal.node().input(2)) operands.push_back(fill);
    data = proposal.copy(std::move(operands));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = amounts[axis];
    if (before == margins[axis] && after == margins[shape.size() + axis]) continue;
    proposal.require(ge(shape[axis] + min(before, 0) + min(after, 0), 0),
                     "that no more is cropped than there is");
    data = proposal.slice(data, axis, margins[axis] - before, proposal.result_shape()[axis]);
  }
  proposal.give({data});
}

void pad_as_concat(Proposal& proposal) {
  const auto [mode, amounts] = Padding(proposal);
  Value* data = proposal.input(0);
  for (size_t axis = 0; axis < amounts.size(); ++axis) {
    const auto [before, after] = amounts[axis];
    proposal.require(ge(before, 0) && ge(after, 0), "that nothing is cropped");
    std::vector<Value*> parts = margin(proposal, data, axis, before, mode, true);
    parts.push_back(data);
    std::ranges::copy(margin(proposal, data, axis, after, mode, false), std::back_inserter(parts));
    data = proposal.concat(std::move(parts), axis);
  }
  proposal.give({data});
}

}  // namespace shapewright::forms
