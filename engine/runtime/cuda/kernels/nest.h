// A loop nest as a kernel walks it: each thread turns one flat index into the offsets of its operands.
#pragma once

#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/plan/divisor.h"

namespace shapewright::exec::gpu {

/// Each loop at least doubles the size of a tensor, so no memory holds one that needs many more.
inline constexpr int kMostLoops = 32;

template <size_t kOperands>
class Nest {
 public:
  using Offsets = std::array<int64_t, kOperands>;

  int64_t iterations() const { return iterations_; }

  /// Adds a loop around those that there are. `count` is positive.
  template <class Strides>
  void enclose(int64_t count, const Strides& strides) {
    if (count == 1) return;
    Level& level = levels_.at(depth_++);
    level.count = count;
    iterations_ *= count;
    if (iterations_ <= INT32_MAX) {
      const Divisor divisor(count);
      level.multiplier = static_cast<uint32_t>(divisor.multiplier);
      level.shift = divisor.shift;
    }
    for (size_t operand = 0; operand < kOperands; ++operand) level.strides[operand] = strides[operand];
  }

  SHAPEWRIGHT_PORTABLE Offsets at(int64_t index) const {
    Offsets offsets{};
    for (int depth = 0; depth < depth_; ++depth) {
      const Level& level = levels_[depth];
      int64_t outer = 0;
      if (depth + 1 < depth_) {
        outer = iterations_ <= INT32_MAX
                    ? static_cast<int64_t>(uint64_t{static_cast<uint32_t>(index)} * level.multiplier >>
                                           level.shift)
                    : index / level.count;
      }
      for (size_t operand = 0; operand < kOperands; ++operand)
        offsets[operand] += (index - outer * level.count) * level.strides[operand];
      index = outer;
    }
    return offsets;
  }

 private:
  struct Level {
    int64_t count;
    uint32_t multiplier;
    int shift;
    Offsets strides;
  };

  int64_t iterations_ = 1;
  int depth_ = 0;
  std::array<Level, kMostLoops + 1> levels_{};  // innermost first; the one more is for a row's units
};

}  // namespace shapewright::exec::gpu
