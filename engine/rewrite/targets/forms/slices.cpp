// Slices and splits in plainer terms.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/ops/attributes.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"
#include "engine/rewrite/targets/forms/forms.h"
#include "engine/rewrite/targets/regrouping.h"

namespace shapewright::forms {
namespace {

constexpr int64_t kMostListedIndices = 4096;
constexpr int64_t kSinceIntegerMinMax = 12;

std::vector<AxisCut<Window>> windows_of(Proposal& proposal) {
  fit_if(proposal.node().is("Slice"));
  auto windows = SliceForms(proposal.editor().analysis()).windows(proposal.node());
  if (!windows) throw Unfit{};
  for (const auto& [axis, window] : *windows) fit_if(window.step.is_constant());
  return std::move(*windows);
}

/// Each row of `step` elements gives its first.
Value* first_of_rows(Proposal& proposal, Value* data, size_t axis, const Window& window) {
  const int64_t step = window.step.offset();
  Shape shape = Proposal::shape_of(data);
  // The rows start early where the last one would otherwise reach beyond the axis.
  const Expr lead = max(window.start + window.count * step - shape[axis], 0);
  shape[axis] = window.count;
  Shape rows = shape;
  rows.insert(rows.begin() + static_cast<ptrdiff_t>(axis) + 1, step);
  Value* whole = proposal.slice(data, axis, window.start - lead, window.count * step);
  return proposal.reshape(proposal.slice(proposal.reshape(whole, rows), axis + 1, lead, 1), shape);
}

Value* places_of(Proposal& proposal, const Window& window) {
  const auto [start, count, step] = window;
  if (!start.is_constant() || !count.is_constant() || count.offset() > kMostListedIndices) {
    // The limit lies up to a step beyond the axis. It must fit in int64, and in the double that counts the
    // elements.
    fit_if(step.offset() >= -INT32_MAX && step.offset() <= INT32_MAX);
    return proposal.op(
        "Range", {proposal.scalar(start), proposal.scalar(start + count * step), proposal.scalar(step)});
  }
  std::vector<int64_t> places;
  places.reserve(static_cast<size_t>(count.offset()));
  for (int64_t at = 0; at < count.offset(); ++at) places.push_back((start + step * at).offset());
  return proposal.integers({count.offset()}, places);
}

}  // namespace

void state_bounds(Proposal& proposal) {
  // An importer follows a clamp by `Min` and `Max`, or by the arithmetic of scalars, but not by `Where`.
  const bool can_clamp = proposal.opset() >= kSinceIntegerMinMax || proposal.target().asks(Need::symbolic);
  Value* data = proposal.input(0);
  for (const auto& [axis, window] : windows_of(proposal)) {
    fit_if(window.step == 1 && (can_clamp || !(window.start.has_cases() || window.count.has_cases())));
    data = falls(window.start) ? proposal.gather(data, places_of(proposal, window), axis)
                               : proposal.slice(data, axis, window.start, window.count);
  }
  proposal.give({data});
}

void slice_without_steps(Proposal& proposal) {
  Value* data = proposal.input(0);
  for (const auto& [axis, window] : windows_of(proposal)) {
    const Expr extent = Proposal::shape_of(data)[axis];
    const bool has_rows = window.step.offset() > 1 && extent.is_constant() && window.start.is_constant() &&
                          le(window.count * window.step, extent) == 1 && gt(window.count, 0) == 1;
    if (window.step == 1) {
      data = proposal.slice(data, axis, window.start, window.count);
    } else if (has_rows) {
      data = first_of_rows(proposal, data, axis, window);
    } else {
      // Slices that differ only in their phase then have one length, and the gather checks that they may.
      Window phase = window;
      if (const Expr rows = ceil_div(extent, abs(window.step));
          proposal.scope().proves(eq(rows, window.count)))
        phase.count = rows;
      data = proposal.gather(data, places_of(proposal, phase), axis);
    }
  }
  proposal.give({data});
}

void split_as_slices(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("Split"));
  const InferenceContext op(proposal.editor().analysis(), node);
  const size_t axis = OpContext::axis(op.int_attribute("axis", 0), op.shape(0).size());
  std::vector<Value*> parts;
  Expr start = 0;
  for (const Value* output : node.outputs) {
    const Expr count = Proposal::shape_of(output)[axis];
    parts.push_back(proposal.slice(proposal.input(0), axis, start, count));
    start += count;
  }
  proposal.give(std::move(parts));
}

void drop_empty_operands(Proposal& proposal) {
  const Node& node = proposal.node();
  const auto is_empty = [](const Value* value) {
    return std::ranges::count(Proposal::shape_of(value), Expr(0)) > 0;
  };
  fit_if(node.is("Concat") && !is_empty(node.outputs.at(0)));
  std::vector<Value*> parts = node.inputs;
  fit_if(std::erase_if(parts, is_empty) > 0);
  proposal.give({parts.size() == 1 ? parts[0] : proposal.copy(std::move(parts))});
}

}  // namespace shapewright::forms
