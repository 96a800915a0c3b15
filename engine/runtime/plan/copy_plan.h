// The copy planner: what moves the elements of one layout into another, on any device.
#pragma once

#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {

/// Each iteration of `loops` moves `block` adjacent bytes. Strides are in bytes, from each side's first
/// element; operand 0 is the target and operand 1 the source.
struct CopyPlan {
  std::vector<Loop> loops;
  int64_t block = 0;

  int64_t bytes() const { return block * iteration_count(loops); }
};

/// The layouts have the same dimensions, and elements of `width` bytes.
CopyPlan plan_copy(const Layout& target, const Layout& source, int64_t width);
/// The same for a target, a source and further operands, whose strides stay in elements.
CopyPlan plan_copy(std::span<const Layout> operands, int64_t width);

}  // namespace shapewright::exec
