// Makes kernels that are chosen in its lifetime those of a CPU without AVX2 or NEON.
#pragma once

#include <hwy/targets.h>

namespace shapewright::exec {

class PortableTarget {
 public:
  explicit PortableTarget(bool is_forced) {
    hwy::DisableTargets(is_forced ? HWY_AVX3 | HWY_AVX2 | HWY_NEON : 0);
  }
  PortableTarget(const PortableTarget&) = delete;
  PortableTarget& operator=(const PortableTarget&) = delete;
  ~PortableTarget() { hwy::DisableTargets(0); }
};

}  // namespace shapewright::exec
