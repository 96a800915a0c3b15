// The geometry of a launch, and the work that falls to each thread of it.
#pragma once

#include <algorithm>

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {

inline constexpr int kThreadsPerBlock = 256;
/// Enough to fill any device many times over. More work than this is walked in strides of the grid.
inline constexpr int64_t kMostBlocks = 1 << 15;

/// A kernel has `items`, which is not 0. Each is the work of one thread, or for these, of a whole block.
template <class Kernel>
inline constexpr bool kIsTeamwork = requires {
  Kernel::kTeam;
};

template <class Kernel>
constexpr int threads_of() {
  if constexpr (kIsTeamwork<Kernel>) {
    return Kernel::kTeam;
  } else {
    return kThreadsPerBlock;
  }
}

struct Grid {
  int blocks;
  int threads;
};

template <class Kernel>
Grid grid_of(const Kernel& kernel) {
  if constexpr (kIsTeamwork<Kernel>) {
    return {static_cast<int>(std::min(kernel.items, kMostBlocks)), Kernel::kTeam};
  } else {
    return {static_cast<int>(std::min((kernel.items - 1) / kThreadsPerBlock + 1, kMostBlocks)),
            kThreadsPerBlock};
  }
}

template <class Kernel>
SHAPEWRIGHT_PORTABLE void run_thread(const Kernel& kernel, const Memory& memory, Grid grid, int block,
                                     int thread) {
  int64_t items = kernel.items;
  if constexpr (requires { kernel.live_items(memory); }) items = kernel.live_items(memory);
  const int64_t stride = int64_t{grid.blocks} * grid.threads;
  for (int64_t item = int64_t{block} * grid.threads + thread; item < items; item += stride)
    kernel(memory, item);
}

/// All threads of a block make the same calls of `team`, and each call ends before the next begins:
///  - `each(work)` calls `work(lane)` for each thread, in no order.
///  - `fold(part, combine)` combines each thread's `part(lane)` in some order, and gives the result to all.
///  - `scan(part, use)` calls `use(lane, sum of the lower lanes' parts, own part)`, and gives the total to
///  all.
///  - `shared()` is the block's `Kernel::Shared`, garbage at first. Only those three may write to it.
template <class Kernel, class Team>
SHAPEWRIGHT_PORTABLE void run_block(const Kernel& kernel, const Memory& memory, Grid grid, int block,
                                    const Team& team) {
  for (int64_t item = block; item < kernel.items; item += grid.blocks) kernel(memory, item, team);
}

}  // namespace shapewright::exec::gpu
