// The plans of a slice's axes, as TOSA ops.
#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

constexpr int64_t kMostJoinedPieces = 256;

/// One stage of one axis.
struct AxisMove {
  size_t axis;
  int64_t offset;
  int64_t size;
  sw::Dim extent;  // after it
};
using AxisMoves = std::span<const AxisMove>;

sw::Shape shape_after(Result input, AxisMoves moves) {
  sw::Shape shape = input->shape;
  for (const AxisMove& move : moves) shape[move.axis] = move.extent;
  return shape;
}

Result cut(TosaFunction& to, Result input, AxisMoves moves) {
  std::vector<int64_t> start(input->rank());
  for (const AxisMove& move : moves) start[move.axis] = move.offset;
  return to.slice(input, start, shape_after(input, moves));
}

Result pad(TosaFunction& to, Result input, AxisMoves moves) {
  std::vector<int64_t> amounts(2 * input->rank());
  for (const AxisMove& move : moves) amounts[2 * move.axis + 1] = move.size;
  return to.pad(input, amounts, 0);
}

/// `around` is the input's shape, or that with the axes before and after the one to split merged.
Result pick_columns(TosaFunction& to, Result input, const sw::Shape& around, AxisMoves moves) {
  sw::Shape rows;
  sw::Shape column;
  std::vector<int64_t> start;
  for (size_t axis = 0; axis < around.size(); ++axis) {
    const bool is_split = !moves.empty() && moves.front().axis == axis;
    rows.push_back(is_split ? moves.front().extent : around[axis]);
    column.push_back(rows.back());
    start.push_back(0);
    if (!is_split) continue;
    rows.emplace_back(moves.front().size);
    column.emplace_back(1);
    start.push_back(moves.front().offset);
    moves = moves.subspan(1);
  }
  return to.slice(to.reshape(input, rows), start, column);
}

/// Beside two dimensions that are not constant there is no reshape, so the elements are cut out one by one.
Result join_elements(TosaFunction& to, Result input, const AxisMove& move) {
  Results pieces;
  for (int64_t index = 0; index < move.extent.constant().value(); ++index) {
    const AxisMove one{move.axis, index * move.size + move.offset, 1, 1};
    pieces.push_back(cut(to, input, {&one, 1}));
  }
  return to.concat(pieces, move.axis);
}

/// Each split axis adds one to the rank, so as many go at once as the limit leaves room for.
Result pick(TosaFunction& to, Result input, AxisMoves moves) {
  while (!moves.empty()) {
    const size_t room = kLargestTosaRank - std::min(input->rank(), kLargestTosaRank);
    const bool joins = dynamic_count(input->shape) > 1 &&
                       moves.front().extent.constant().value_or(INT64_MAX) <= kMostJoinedPieces;
    const AxisMoves now = moves.first(joins || room == 0 ? 1 : std::min(room, moves.size()));
    moves = moves.subspan(now.size());
    const sw::Shape shape = shape_after(input, now);
    if (joins) {
      input = join_elements(to, input, now.front());
    } else if (room > 0) {
      input = to.reshape(pick_columns(to, input, input->shape, now), shape);
    } else {
      const std::span dims(input->shape);
      const auto& [axis, offset, size, extent] = now.front();
      const AxisMove middle{1, offset, size, extent};
      const sw::Shape around{element_product(dims.first(axis)), dims[axis],
                             element_product(dims.subspan(axis + 1))};
      input = to.reshape(pick_columns(to, input, around, {&middle, 1}), shape);
    }
  }
  return input;
}

std::string complaint(const TosaFunction& to, size_t axis, const Picking& picking) {
  const auto fact = enabling_fact(to.facts().graph, picking);
  return fmt::format(
      "on axis {}, of length {}, it takes {} elements from {} in steps of {}, and TOSA needs "
      "constant distances from the ends{}{}",
      axis, picking.extent.to_string(), picking.count.to_string(), picking.start.to_string(),
      picking.step.to_string(), to.shape_advice({picking.extent, picking.start, picking.count, picking.step}),
      fact ? ", or --assume '" + *fact + "'" : "");
}

}  // namespace

Result lower_slice(TosaFunction& to, Result input, const std::map<size_t, Picking>& pickings) {
  std::array<std::vector<AxisMove>, kStages.size()> stages;
  // A transpose is put off past the reshapes of a stride too.
  const Integers order = input->name == "transpose" ? input->numbers : ascending(0, std::ssize(input->shape));
  if (input->name == "transpose") input = input->operands[0];
  std::string complaints;
  for (const auto& [axis, picking] : pickings) {
    if (!to.facts().prove(ge(picking.count, 1)))
      throw sw::Error("its result is empty, and TOSA has no empty tensors");
    const auto plan = plan_axis(to.facts(), picking);
    if (!plan) complaints += (complaints.empty() ? "" : "\n    and ") + complaint(to, axis, picking);
    for (size_t stage = 0; plan && stage < stages.size(); ++stage) {
      const Move& move = plan->moves[stage];
      if (move.kind == Move::none) continue;
      stages[stage].push_back({static_cast<size_t>(order[axis]), move.offset.constant().value(),
                               move.size.constant().value_or(-1), plan->extents[stage]});
    }
  }
  if (!complaints.empty()) throw sw::Error(complaints);
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    std::ranges::sort(stages[stage], {}, &AxisMove::axis);
    const AxisMoves moves = stages[stage];
    if (moves.empty()) continue;
    if (kStages[stage] == Move::slice) input = cut(to, input, moves);
    if (kStages[stage] == Move::pad) input = pad(to, input, moves);
    if (kStages[stage] == Move::pick) input = pick(to, input, moves);
    for (const AxisMove& move : kStages[stage] == Move::reverse ? moves : AxisMoves{})
      input = to.along("reverse", input, move.axis);
  }
  return to.transpose(input, order);
}

}  // namespace shapewright::convert
