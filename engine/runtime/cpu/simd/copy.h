// Carries out a copy plan on the CPU. No operand needs to be aligned.
#pragma once

#include "engine/runtime/cpu/panels.h"
#include "engine/runtime/plan/copy_plan.h"

namespace shapewright::exec {

/// From this many bytes on, a target would only push the source out of the cache, so stores bypass it.
inline constexpr int64_t kLeastStreamedBytes = int64_t{16} << 20;

using CopyKernel = void (*)(std::byte* target, const std::byte* source, const Panel& panel);

class CpuCopy {
 public:
  explicit CpuCopy(CopyPlan plan, int64_t least_streamed = kLeastStreamedBytes);

  void operator()(std::byte* target, const std::byte* source) const {
    panels_.for_each([&](const Offsets& at, const Panel& panel) { move(target, source, at, panel); });
  }
  void operator()(std::byte* target, const std::byte* source, const Threads& threads) const {
    panels_.for_each(threads,
                     [&](const Offsets& at, const Panel& panel) { move(target, source, at, panel); });
  }

 private:
  void move(std::byte* target, const std::byte* source, const Offsets& at, const Panel& panel) const {
    if (kernel_) kernel_(target + at[0], source + at[1], panel);
  }

  CopyKernel kernel_ = nullptr;
  Panels panels_;
};

}  // namespace shapewright::exec
