#include "engine/runtime/plan/copy_plan.h"

namespace shapewright::exec {

CopyPlan plan_copy(const Layout& target, const Layout& source, int64_t width) {
  return plan_copy(std::array{target, source}, width);
}

CopyPlan plan_copy(std::span<const Layout> operands, int64_t width) {
  if (operands[0].size() == 0) return {};
  CopyPlan plan{merge_loops(operands), width};
  if (!plan.loops.empty() && plan.loops.back().strides == Offsets{1, 1}) {
    plan.block *= plan.loops.back().count;
    plan.loops.pop_back();
  }
  for (Loop& loop : plan.loops) {
    loop.strides[0] *= width;
    loop.strides[1] *= width;
  }
  return plan;
}

}  // namespace shapewright::exec
