#include "engine/runtime/cpu/panels.h"

namespace shapewright::exec {

void Panels::share(const Threads& threads,
                   const std::function<void(const Offsets&, const Panel&)>& kernel) const {
  // Cut the outermost level that divides about evenly. Columns go in whole cache lines.
  const int64_t enough = 8 * threads.count();
  if (count_ >= enough) {
    return threads.for_ranges(count_, cost_, [&](int64_t begin, int64_t end, int) {
      for_each_offset(outer_, begin, end, [&](const Offsets& offsets) { kernel(offsets, panel_); });
    });
  }
  Loop Panel::*const cut = panel_.rows.count >= enough ? &Panel::rows : &Panel::columns;
  const int64_t grain = cut == &Panel::rows ? 1 : 64;
  const Loop& whole = panel_.*cut;
  threads.for_ranges((whole.count + grain - 1) / grain, cost_, [&](int64_t begin, int64_t end, int) {
    Panel part = panel_;
    (part.*cut).count = std::min(end * grain, whole.count) - begin * grain;
    for_each_offset(outer_, 0, count_, [&](Offsets offsets) {
      for (size_t operand = 0; operand < offsets.size(); ++operand)
        offsets[operand] += begin * grain * whole.strides[operand];
      kernel(offsets, part);
    });
  });
}

}  // namespace shapewright::exec
