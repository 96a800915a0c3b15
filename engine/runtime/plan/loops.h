// The fewest nested loops that walk several layouts of one shape in step.
#pragma once

#include <array>

#include "engine/runtime/plan/layout.h"

namespace shapewright::exec {

/// One number for each operand of a loop nest.
using Offsets = std::array<int64_t, 4>;

struct Loop {
  int64_t count = 1;
  Offsets strides{};
  bool operator==(const Loop&) const = default;
};

/// Outermost first, without axes of length 1, and with neighbours merged where all operands allow it.
std::vector<Loop> merge_loops(std::span<const Layout> operands);

int64_t iteration_count(std::span<const Loop> loops);

/// Calls `visit(offsets)` for the iterations in [begin, end), which is not empty.
template <class Visit>
void for_each_offset(std::span<const Loop> loops, int64_t begin, int64_t end, const Visit& visit) {
  std::array<int64_t, 64> index;  // each loop at least doubles a count that fits int64
  Offsets offsets{};
  const auto advance = [&](const Loop& loop, int64_t steps) {
    for (size_t operand = 0; operand < offsets.size(); ++operand)
      offsets[operand] += steps * loop.strides[operand];
  };
  int64_t rest = begin;
  for (size_t level = loops.size(); level-- > 0;) {
    index[level] = 0;
    if (rest == 0) continue;
    index[level] = rest % loops[level].count;
    rest /= loops[level].count;
    advance(loops[level], index[level]);
  }
  for (visit(offsets); ++begin < end; visit(offsets)) {
    size_t level = loops.size() - 1;
    for (; ++index[level] == loops[level].count; --level) {
      advance(loops[level], 1 - index[level]);
      index[level] = 0;
    }
    advance(loops[level], 1);
  }
}

}  // namespace shapewright::exec
