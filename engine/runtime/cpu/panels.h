// A loop nest cut for the CPU: a kernel takes the two innermost loops, and threads share the rest.
#pragma once

#include <algorithm>

#include "engine/runtime/cpu/threads.h"
#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {

struct Panel {
  Loop rows;
  Loop columns;
};

class Panels {
 public:
  Panels() = default;
  /// `cost` is that of one iteration, as `Threads` counts it.
  Panels(std::vector<Loop> loops, int64_t cost) : cost_(cost * iteration_count(loops)) {
    for (Loop* inner : {&panel_.columns, &panel_.rows}) {
      if (loops.empty()) break;
      *inner = loops.back();
      loops.pop_back();
    }
    count_ = iteration_count(loops);
    outer_ = std::move(loops);
  }

  const Panel& panel() const { return panel_; }

  /// Calls `kernel(offsets, panel)` on panels that cover the nest.
  template <class Kernel>
  void for_each(const Kernel& kernel) const {
    if (outer_.empty()) return kernel(Offsets{}, panel_);
    for_each_offset(outer_, 0, count_, [&](const Offsets& offsets) { kernel(offsets, panel_); });
  }

  template <class Kernel>
  void for_each(const Threads& threads, const Kernel& kernel) const {
    if (!threads.shares(cost_)) return for_each(kernel);
    share(threads, std::cref(kernel));
  }

 private:
  void share(const Threads& threads, const std::function<void(const Offsets&, const Panel&)>& kernel) const;

  std::vector<Loop> outer_;
  Panel panel_;
  int64_t count_ = 1;
  int64_t cost_ = 0;
};

}  // namespace shapewright::exec
