#include "engine/exec/copy_plan.h"

namespace shapewright::exec {

CopyPlan plan_copy(const Layout& target, const Layout& source, int64_t width) {
  if (target.size() == 0) return {};
  CopyPlan plan{merge_loops(std::array{target, source}), width};
  if (!plan.loops.empty() && plan.loops.back().strides == Offsets{1, 1}) {
    plan.block *= plan.loops.back().count;
    plan.loops.pop_back();
  }
  for (Loop& loop : plan.loops) {
    for (int64_t& stride : loop.strides) stride *= width;
  }
  return plan;
}

}  // namespace shapewright::exec
