// `NonZero` and `NonMaxSuppression`. Their results are padded, and the kernel that lists them sets the
// length.
#pragma once

#include "engine/ops/spatial/boxes.h"
#include "engine/runtime/cuda/kernels/rows.h"

namespace shapewright::exec::gpu {

/// All elements are one row. With parts, a first launch leaves the count of each in operand 2.
struct ListNonZero : RowKernel {
  static constexpr int kMostRank = 8;

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const Part part = part_of(item);
    const auto flag = [&](int64_t index) -> int64_t {
      return index < part.end && load<double>(memory.at[1], index, type) != 0 ? 1 : 0;
    };
    int64_t listed =
        only_counts
            ? sum<int64_t>(team, part.begin, part.end, flag)
            : sum<int64_t>(team, 0, item, [&](int64_t other) { return memory.element<int64_t>(2, other); });
    for (int64_t begin = part.begin; !only_counts && begin < part.end; begin += kTeam) {
      const auto list = [&](int lane, int64_t before, int64_t own) {
        if (own == 0 || listed + before >= count.bound) return;
        Division index{begin + lane, 0};
        for (int axis = rank; axis-- > 0;) {
          index = divide(index.quotient, dims[axis]);
          memory.element<int64_t>(0, axis * count.bound + listed + before) = index.remainder;
        }
      };
      const int64_t added = team.scan([&](int lane) { return flag(begin + lane); }, list);
      listed += added;
    }
    team.each([&](int lane) {
      if (lane == 0 && only_counts) memory.element<int64_t>(2, item) = listed;
      if (lane == 0 && !only_counts && item + 1 == items) memory.set_length(count, listed, length);
    });
  }

  Extent count;
  int rank;
  bool only_counts = false;
  std::array<int64_t, kMostRank> dims{};
};

/// A block picks the boxes of one batch and class, a chunk of candidates at a time: its threads compare those
/// with what is picked and with each other, and then one thread goes through them in order.
struct Suppress {
  enum Operand : uint8_t { kPicks, kCounts, kBoxes, kSortedScores, kOrder, kLimit, kThreshold, kFloor };
  static constexpr int kTeam = 256;
  static constexpr int kWords = kTeam / 32;
  using Box = std::array<float, 4>;
  using Bits = std::array<uint32_t, kWords>;

  struct Shared {
    std::array<Box, kTeam> boxes;
    std::array<Bits, kTeam> covered_by;
    std::array<bool, kTeam> is_alive;
    int64_t picked;
  };

  SHAPEWRIGHT_PORTABLE bool covers(const Memory& memory, const Box& better, const Box& box) const {
    return overlap_exceeds(box.data(), better.data(), is_centered, memory.element<float>(kThreshold, 0));
  }

  /// Whether the candidate has a box that is worth picking and that no pick covers.
  SHAPEWRIGHT_PORTABLE bool survives(const Memory& memory, int64_t row, int64_t place, int64_t picked,
                                     Box& box) const {
    if (place >= length) return false;
    const bool passes = !memory.at[kFloor] || score(memory, row, place) > memory.element<float>(kFloor, 0);
    if (!passes) return false;
    const int64_t first = divide(row, classes).quotient * length;
    box = memory.element<Box>(kBoxes, first + memory.element<int64_t>(kOrder, row * length + place));
    for (int64_t pick = 0; pick < picked; ++pick) {
      if (covers(memory,
                 memory.element<Box>(kBoxes, first + memory.element<int64_t>(kPicks, row * room + pick)),
                 box))
        return false;
    }
    return true;
  }

  SHAPEWRIGHT_PORTABLE float score(const Memory& memory, int64_t row, int64_t place) const {
    return memory.element<float>(kSortedScores, row * length + place);
  }

  SHAPEWRIGHT_PORTABLE void pick_in_order(const Memory& memory, Shared& shared, int64_t row, int64_t begin,
                                          int64_t most) const {
    Bits taken{};
    for (int lane = 0; lane < kTeam && shared.picked < most; ++lane) {
      bool is_free = shared.is_alive[lane];
      for (int word = 0; is_free && word < kWords; ++word)
        is_free = (shared.covered_by[lane][word] & taken[word]) == 0;
      if (!is_free) continue;
      taken[lane / 32] |= 1U << lane % 32;
      memory.element<int64_t>(kPicks, row * room + shared.picked++) =
          memory.element<int64_t>(kOrder, row * length + begin + lane);
    }
  }

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    Shared& shared = team.shared();
    const int64_t asked = memory.element<int64_t>(kLimit, 0);
    const int64_t most = asked < room ? asked : room;
    team.each([&](int lane) {
      if (lane != 0) return;
      shared.picked = 0;
      const float threshold = memory.element<float>(kThreshold, 0);
      const bool is_ratio = threshold >= 0 && threshold <= 1;  // false for NaN
      if (most > 0 && !is_ratio) memory.decline();
    });
    for (int64_t begin = 0; begin < length && shared.picked < most; begin += kTeam) {
      if (memory.at[kFloor] && score(memory, row, begin) <= memory.element<float>(kFloor, 0)) break;
      team.each([&](int lane) {
        shared.is_alive[lane] = survives(memory, row, begin + lane, shared.picked, shared.boxes[lane]);
      });
      team.each([&](int lane) {
        shared.covered_by[lane] = {};
        for (int other = 0; shared.is_alive[lane] && other < lane; ++other) {
          if (shared.is_alive[other] && covers(memory, shared.boxes[other], shared.boxes[lane]))
            shared.covered_by[lane][other / 32] |= 1U << other % 32;
        }
      });
      team.each([&](int lane) {
        if (lane == 0) pick_in_order(memory, shared, row, begin, most);
      });
    }
    team.each([&](int lane) {
      if (lane == 0) memory.element<int64_t>(kCounts, row) = shared.picked;
    });
  }

  int64_t items;
  int64_t classes;
  int64_t length;
  int64_t room;  // for the picks of a row
  bool is_centered;
};

/// Operands: the triples of batch, class and box to be made, and the picks and counts of Suppress.
struct ListPicks : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const auto count_of = [&](int64_t other) { return memory.element<int64_t>(2, other); };
    const int64_t listed = sum<int64_t>(team, 0, row, count_of);
    const Division place = divide(row, classes);
    team.each([&](int lane) {
      for (int64_t pick = lane; pick < count_of(row) && listed + pick < count.bound; pick += kTeam) {
        memory.element<std::array<int64_t, 3>>(0, listed + pick) = {
            place.quotient, place.remainder, memory.element<int64_t>(1, row * length + pick)};
      }
      if (lane == 0 && row + 1 == items) memory.set_length(count, listed + count_of(row), items * length);
    });
  }

  int64_t classes;
  Extent count;
};

}  // namespace shapewright::exec::gpu
