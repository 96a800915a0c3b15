// From the planner's loops to those of a kernel. The widest unit depends on the addresses, which only a run
// knows.
#pragma once

#include "engine/runtime/cuda/kernels/kernel.h"
#include "engine/runtime/plan/copy_plan.h"

namespace shapewright::exec::gpu {

/// The most bytes, up to 16, that can move at once between operands 0 and 1. `steps` is the bitwise or of all
/// byte counts that an offset is made of.
inline int widest_unit(int64_t steps, const Memory& memory) {
  const uintptr_t addresses =
      reinterpret_cast<uintptr_t>(memory.at[0]) | reinterpret_cast<uintptr_t>(memory.at[1]);
  return 1 << std::countr_zero(static_cast<uint64_t>(steps) | addresses | 16);
}

inline int64_t steps_of(const CopyPlan& plan) {
  int64_t steps = plan.block;
  for (const Loop& loop : plan.loops) steps |= loop.strides[0] | loop.strides[1];
  return steps;
}

/// `loops` around `row`.
template <size_t kOperands>
Nest<kOperands> nest_of(std::span<const Loop> loops, const Loop& row = {}) {
  if (std::ssize(loops) > kMostLoops) throw CannotRun{"the device has no memory for a tensor of that size"};
  Nest<kOperands> nest;
  nest.enclose(row.count, row.strides);
  for (size_t level = loops.size(); level-- > 0;) nest.enclose(loops[level].count, loops[level].strides);
  return nest;
}

/// Loops whose offsets are the indices of up to four axes.
inline std::vector<Loop> counting_loops(const Dims& dims) {
  std::vector<Loop> loops(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    loops[axis].count = dims[axis];
    loops[axis].strides.at(axis) = 1;
  }
  return loops;
}

/// Nothing unless the target's innermost loop and another loop of the source have adjacent blocks.
inline std::optional<Transpose> tiled(const CopyPlan& plan, int unit) {
  constexpr int64_t kSide = Transpose::kSide;
  const auto is_adjacent = [&](const Loop& loop, size_t operand) {
    return loop.strides[operand] == unit && loop.count >= kSide / 2;
  };
  if (plan.block != unit || unit > 8 || plan.loops.empty() || !is_adjacent(plan.loops.back(), 0))
    return std::nullopt;
  std::vector<Loop> loops(plan.loops.begin(), plan.loops.end() - 1);
  const auto found = std::ranges::find_if(loops, [&](const Loop& loop) { return is_adjacent(loop, 1); });
  if (found == loops.end()) return std::nullopt;
  const Loop rows = *found;
  const Loop& columns = plan.loops.back();
  *found = {(rows.count - 1) / kSide + 1, {kSide * rows.strides[0], kSide * unit, kSide, 0}};
  const auto nest = nest_of<4>(
      loops, {(columns.count - 1) / kSide + 1, {kSide * unit, kSide * columns.strides[1], 0, kSide}});
  return Transpose{
      nest, nest.iterations(), unit, rows.count, columns.count, rows.strides[0], columns.strides[1]};
}

inline Kernel copy_kernel(const CopyPlan& plan, const Memory& memory) {
  const int unit = widest_unit(steps_of(plan), memory);
  if (unit < 16 && plan.block >= kLeastPiecedBytes) {
    const auto nest = nest_of<3>(plan.loops, {pieces_in(plan.block), {0, 0, 1}});
    return {CopyPieces{nest, nest.iterations(), plan.block}};
  }
  if (const auto transpose = tiled(plan, unit)) return {*transpose};
  return {Copy{nest_of<2>(plan.loops, {plan.block / unit, {unit, unit}}), unit}};
}

}  // namespace shapewright::exec::gpu
