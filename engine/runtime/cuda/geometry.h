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

inline Copy copy_kernel(const CopyPlan& plan, const Memory& memory) {
  const int unit = widest_unit(steps_of(plan), memory);
  return {nest_of<2>(plan.loops, {plan.block / unit, {unit, unit}}), unit};
}

}  // namespace shapewright::exec::gpu
