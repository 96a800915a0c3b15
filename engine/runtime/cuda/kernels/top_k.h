// TopK by selection. A radix selection finds a threshold that few entries besides the best `k` pass, and only
// those are sorted. Each digit costs one read of the row, and so does the collection. No `k` changes a grid.
#pragma once

#include "engine/runtime/cuda/kernels/dynamic_slice.h"
#include "engine/runtime/cuda/kernels/order.h"

namespace shapewright::exec::gpu {

/// An element of a row. The best is least, and of equal keys the lower index is.
template <class Key>
struct alignas(2 * sizeof(Key)) Entry {
  Key key;
  uint32_t index;

  SHAPEWRIGHT_PORTABLE bool precedes(const Entry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// What all kernels of one TopK know. Rows and results are dense, and those are laid out for `k.bound`.
struct Ranking {
  enum Operand : uint8_t { kRows, kCount, kValues, kIndices, kSlices, kState = 10, kEntries, kMerged };
  static constexpr int kMostSlices = 2;
  /// So many entries are sorted in shared memory.
  static constexpr int kTile = 2048;

  /// A slice of the values or of the indices, by steps of 1 along the row. Its operands are its result, its
  /// starts and its ends.
  struct Slice {
    Bounds bounds;
    int axis = -1;  // of the bounds; none without a slice
    bool takes_indices = false;
  };
  using Places = std::array<Window, kMostSlices>;

  /// 0 for a `k` that is refused.
  SHAPEWRIGHT_PORTABLE uint32_t count(const Memory& memory) const {
    const int64_t asked = k.cell == 0 ? k.bound : memory.element<int64_t>(kCount, 0);
    return asked >= 0 && asked <= k.bound ? static_cast<uint32_t>(asked) : 0;
  }

  /// Sets all lengths. For the first kernel, whose other blocks do not read them.
  template <class Team>
  SHAPEWRIGHT_PORTABLE void publish(const Memory& memory, int64_t item, const Team& team) const {
    if (item != 0) return;
    team.each([&](int lane) {
      if (lane != 0) return;
      if (k.cell != 0) memory.set_length(k, memory.element<int64_t>(kCount, 0), limit);
      for (const Slice& slice : slices) {
        for (int axis = 0; axis < slice.bounds.rank; ++axis)
          slice.bounds.settle(memory, slice.bounds.axes[axis]);
      }
    });
  }

  SHAPEWRIGHT_PORTABLE Places places(const Memory& memory, uint32_t taken) const {
    const auto of = [&](const Slice& slice) {
      return slice.axis < 0 ? Window{0, 0, 1}
                            : slice.bounds.window(memory, slice.bounds.axes[slice.axis], taken);
    };
    return {of(slices[0]), of(slices[1])};
  }

  /// Writes the element at `index` of a row to all results that have this rank.
  SHAPEWRIGHT_PORTABLE void emit(const Memory& memory, const Places& windows, int64_t row, int64_t rank,
                                 uint32_t index) const {
    const auto put = [&](int operand, bool takes_indices, int64_t place) {
      if (takes_indices) {
        memory.element<int64_t>(operand, place) = index;
      } else {
        move_unit(memory.at[operand] + place * width, memory.at[kRows] + (row * length + index) * width,
                  width);
      }
    };
    put(kValues, false, row * k.bound + rank);
    put(kIndices, true, row * k.bound + rank);
    for (int number = 0; number < kMostSlices; ++number) {
      const Slice& slice = slices[number];
      const int64_t place = rank - windows[number].start;
      if (place >= 0 && place < windows[number].count)
        put(kSlices + 3 * number, slice.takes_indices,
            row * slice.bounds.axes[slice.axis].result.bound + place);
    }
  }

  /// Narrow types are shifted up, so that the first digit tells the most.
  template <class Key>
  SHAPEWRIGHT_PORTABLE Key key(const Memory& memory, int64_t row, int64_t index) const {
    return static_cast<Key>(order.key(memory.at[kRows], row * length + index)
                            << (8 * sizeof(Key) - order.bits));
  }

  /// A bitonic sort of the first `size` entries, which have room up to a power of two.
  template <int kTeam, class Team, class Key>
  SHAPEWRIGHT_PORTABLE static void sort(const Team& team, Entry<Key>* entries, uint32_t size) {
    uint32_t padded = 1;
    while (padded < size) padded *= 2;
    team.each([&](int lane) {
      for (uint32_t at = size + lane; at < padded; at += kTeam)
        entries[at] = {static_cast<Key>(-1), UINT32_MAX};
    });
    for (uint32_t run = 2; run <= padded; run *= 2) {
      for (uint32_t gap = run / 2; gap > 0; gap /= 2) {
        team.each([&](int lane) {
          for (uint32_t pair = lane; pair < padded / 2; pair += kTeam) {
            const uint32_t low = 2 * pair - (pair & (gap - 1));
            const Entry<Key> a = entries[low];
            const Entry<Key> b = entries[low + gap];
            if (b.precedes(a) != ((low & run) == 0)) continue;
            entries[low] = b;
            entries[low + gap] = a;
          }
        });
      }
    }
  }

  template <int kTeam, class Team, class Key>
  SHAPEWRIGHT_PORTABLE void emit_first(const Memory& memory, const Team& team, int64_t row,
                                       const Entry<Key>* entries, uint32_t taken) const {
    team.each([&](int lane) {
      if (static_cast<uint32_t>(lane) >= taken) return;
      const Places windows = places(memory, taken);
      for (uint32_t rank = lane; rank < taken; rank += kTeam)
        emit(memory, windows, row, rank, entries[rank].index);
    });
  }

  int64_t rows;
  int64_t length;  // below 2^31
  Order order;
  int width;
  Extent k;
  int64_t limit;  // of a valid `k`, which may be over the room that the results have
  std::array<Slice, kMostSlices> slices{};
};

/// One warp sorts the whole of a short row.
template <class Key>
struct SortShortRows : Ranking {
  static constexpr int kTeam = 32;
  static constexpr int kLongest = 256;
  using Shared = std::array<Entry<Key>, kLongest>;

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    publish(memory, row, team);
    Entry<Key>* entries = team.shared().data();
    team.each([&](int lane) {
      for (uint32_t index = lane; index < length; index += kTeam)
        entries[index] = {key<Key>(memory, row, index), index};
    });
    sort<kTeam>(team, entries, static_cast<uint32_t>(length));
    emit_first<kTeam>(memory, team, row, entries, count(memory));
  }

  int64_t items;
};

/// The steps of the radix selection.
template <class Key>
struct Selection : Ranking {
  static constexpr int kTeam = 512;
  static constexpr int kDigitBits = 11;
  static constexpr int kBins = 1 << kDigitBits;
  static constexpr int kPasses = (8 * sizeof(Key) + kDigitBits - 1) / kDigitBits;

  /// The `k`th key has these bits under the mask. So many keys are less there, and so many are equal.
  struct Threshold {
    Key bits;
    Key mask;
    uint32_t better;
    uint32_t tied;
  };

  struct Shared {
    std::array<uint32_t, kBins> tally;
    Threshold threshold;
    uint32_t cursor;
    std::array<Entry<Key>, kTile> entries;
  };

  SHAPEWRIGHT_PORTABLE static int shift_of(int pass) {
    return pass + 1 < kPasses ? 8 * static_cast<int>(sizeof(Key)) - kDigitBits * (pass + 1) : 0;
  }
  SHAPEWRIGHT_PORTABLE static int bins_of(int pass) {
    return pass + 1 < kPasses ? kBins : 1 << shift_of(kPasses - 2);
  }

  /// Whether so few pass the threshold that sorting them all is cheaper than another digit.
  SHAPEWRIGHT_PORTABLE static bool is_enough(const Threshold& threshold, uint32_t taken) {
    const uint32_t passing = threshold.better + threshold.tied;
    return passing == taken || passing <= 256 || (passing <= kTile && passing / 4 <= taken);
  }

  /// Counts the next digit of the tied keys in [begin, end), in the shared tally.
  template <class Team>
  SHAPEWRIGHT_PORTABLE void count_digits(const Memory& memory, const Team& team, int64_t row, int64_t begin,
                                         int64_t end, const Threshold& threshold, int pass) const {
    auto& tally = team.shared().tally;
    team.each([&](int lane) {
      for (int bin = lane; bin < kBins; bin += kTeam) tally[bin] = 0;
    });
    team.each([&](int lane) {
      for (int64_t index = begin + lane; index < end; index += kTeam) {
        const Key own = key<Key>(memory, row, index);
        if ((own & threshold.mask) == threshold.bits)
          atomic_add(tally[own >> shift_of(pass) & (bins_of(pass) - 1)], 1);
      }
    });
  }

  /// The threshold with one more digit, from the whole row's `tally(bin)`.
  template <class Team, class Tally>
  SHAPEWRIGHT_PORTABLE static Threshold narrowed(const Team& team, const Threshold& old, uint32_t taken,
                                                 int pass, const Tally& tally) {
    const int share = (bins_of(pass) + kTeam - 1) / kTeam;
    const auto part = [&](int lane) {
      uint32_t total = 0;
      for (int bin = lane * share; bin < (lane + 1) * share; ++bin) total += tally(bin);
      return total;
    };
    team.scan(part, [&](int lane, uint32_t before, uint32_t own) {
      uint32_t better = old.better + before;
      if (taken <= better || taken > better + own) return;
      int bin = lane * share;
      for (; better + tally(bin) < taken; ++bin) better += tally(bin);
      team.shared().threshold = {old.bits | static_cast<Key>(bin) << shift_of(pass),
                                 static_cast<Key>(-1) << shift_of(pass), better, tally(bin)};
    });
    return team.shared().threshold;
  }

  /// Calls `append` with each entry in [begin, end) that passes. If too many are tied in all their bits, only
  /// the first of those do; `seen` of them lie before `begin`.
  template <class Team, class Append>
  SHAPEWRIGHT_PORTABLE void collect(const Memory& memory, const Team& team, int64_t row, int64_t begin,
                                    int64_t end, const Threshold& threshold, uint32_t taken, uint32_t seen,
                                    const Append& append) const {
    const bool takes_all = is_enough(threshold, taken);
    const uint32_t wanted = taken - threshold.better;
    const auto is_left_tied = [&](int64_t index) -> uint32_t {
      const Key own = key<Key>(memory, row, index);
      const Key known = own & threshold.mask;
      if (known < threshold.bits || (known == threshold.bits && takes_all))
        append(Entry<Key>{own, static_cast<uint32_t>(index)});
      return known == threshold.bits ? 1 : 0;
    };
    for (; !takes_all && seen < wanted && begin < end; begin += kTeam) {
      const uint32_t tied =
          team.scan([&](int lane) { return begin + lane < end ? is_left_tied(begin + lane) : 0; },
                    [&](int lane, uint32_t before, uint32_t own) {
                      if (own != 0 && seen + before < wanted)
                        append(Entry<Key>{threshold.bits, static_cast<uint32_t>(begin + lane)});
                    });
      seen += tied;
    }
    team.each([&](int lane) {
      for (int64_t index = begin + lane; index < end; index += kTeam) is_left_tied(index);
    });
  }

  SHAPEWRIGHT_PORTABLE Threshold open() const { return {0, 0, 0, static_cast<uint32_t>(length)}; }

  int64_t items;
};

/// One block does all for a row. `k` is at most a tile.
template <class Key>
struct SelectRows : Selection<Key> {
  using Steps = Selection<Key>;

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    this->publish(memory, row, team);
    const uint32_t taken = this->count(memory);
    if (taken == 0) return;
    auto& shared = team.shared();
    auto threshold = this->open();
    for (int pass = 0; pass < Steps::kPasses && !Steps::is_enough(threshold, taken); ++pass) {
      this->count_digits(memory, team, row, 0, this->length, threshold, pass);
      threshold = Steps::narrowed(team, threshold, taken, pass, [&](int bin) { return shared.tally[bin]; });
    }
    team.each([&](int lane) {
      if (lane == 0) shared.cursor = 0;
    });
    this->collect(memory, team, row, 0, this->length, threshold, taken, 0,
                  [&](const Entry<Key>& entry) { shared.entries[atomic_add(shared.cursor, 1)] = entry; });
    Ranking::sort<Steps::kTeam>(team, shared.entries.data(), shared.cursor);
    this->template emit_first<Steps::kTeam>(memory, team, row, shared.entries.data(), taken);
  }
};

/// Several blocks share a row, with a launch for each digit and a last one that collects. Each block narrows
/// the threshold for itself, from the tally of the launch before. The operand `kState` has a State for each
/// row, which starts as zeros, and then the last digit's tally of each part.
template <class Key>
struct SelectParts : Selection<Key> {
  using Steps = Selection<Key>;
  using Threshold = typename Steps::Threshold;  // NOLINT(readability-redundant-typename): Clang 14 needs it
  static constexpr int kLastBins = 1 << (8 * sizeof(Key) - Steps::kDigitBits * (Steps::kPasses - 1));

  struct State {
    std::array<std::array<uint32_t, Steps::kBins>, Steps::kPasses> tallies;
    std::array<Threshold, Steps::kPasses> thresholds;  // before each pass
    uint32_t cursor;
  };

  template <class T>
  SHAPEWRIGHT_PORTABLE static T& counted(T& field) {
    return element_at<T>(reinterpret_cast<std::byte*>(&field), 0);
  }
  SHAPEWRIGHT_PORTABLE static State& state_of(const Memory& memory, int64_t row) {
    return reinterpret_cast<State*>(memory.at[Ranking::kState])[row];
  }
  SHAPEWRIGHT_PORTABLE uint32_t& last_tally(const Memory& memory, int64_t item, int64_t bin) const {
    return element_at<uint32_t>(memory.at[Ranking::kState] + this->rows * sizeof(State),
                                item * kLastBins + bin);
  }

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    if (pass == 0) this->publish(memory, item, team);
    const uint32_t taken = this->count(memory);
    if (taken == 0) return;
    const Division place = divide(item, parts);
    State& state = state_of(memory, place.quotient);
    Threshold threshold = pass == 0 ? this->open() : counted(state.thresholds[pass - 1]);
    if (pass > 0 && !Steps::is_enough(threshold, taken)) {
      threshold = Steps::narrowed(team, threshold, taken, pass - 1,
                                  [&](int bin) { return counted(state.tallies[pass - 1][bin]); });
    }
    const int64_t begin = place.remainder * this->length / parts;
    const int64_t end = (place.remainder + 1) * this->length / parts;
    if (pass == Steps::kPasses) return collect_part(memory, team, place, begin, end, threshold, taken);
    team.each([&](int lane) {
      if (lane == 0 && place.remainder == 0) counted(state.thresholds[pass]) = threshold;
    });
    if (Steps::is_enough(threshold, taken)) return;
    this->count_digits(memory, team, place.quotient, begin, end, threshold, pass);
    team.each([&](int lane) {
      for (int bin = lane; bin < Steps::bins_of(pass); bin += Steps::kTeam) {
        const uint32_t own = team.shared().tally[bin];
        if (own != 0) atomic_add(counted(state.tallies[pass][bin]), own);
        if (pass + 1 == Steps::kPasses) last_tally(memory, item, bin) = own;
      }
    });
  }

  template <class Team>
  SHAPEWRIGHT_PORTABLE void collect_part(const Memory& memory, const Team& team, Division place,
                                         int64_t begin, int64_t end, const Threshold& threshold,
                                         uint32_t taken) const {
    const int64_t row = place.quotient;
    const int64_t earlier = Steps::is_enough(threshold, taken) ? 0 : place.remainder;
    const auto tied_in_parts = [&](int lane) {
      uint32_t total = 0;
      for (int64_t part = lane; part < earlier; part += Steps::kTeam)
        total += last_tally(memory, row * parts + part, threshold.bits % kLastBins);
      return total;
    };
    const uint32_t seen = team.fold(tied_in_parts, [](uint32_t a, uint32_t b) { return a + b; });
    this->collect(memory, team, row, begin, end, threshold, taken, seen, [&](const Entry<Key>& entry) {
      const uint32_t at = atomic_add(counted(state_of(memory, row).cursor), 1);
      memory.element<Entry<Key>>(Ranking::kEntries, row * room + at) = entry;
    });
  }

  int64_t parts;
  int64_t room;  // for the entries of a row
  int pass;
};

/// Sorts each tile of what was collected. If there is only one, it makes the results.
template <class Key>
struct SortTiles : Ranking {
  static constexpr int kTeam = 512;
  using Shared = std::array<Entry<Key>, kTile>;

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const Division place = divide(item, tiles);
    const int64_t collected = SelectParts<Key>::state_of(memory, place.quotient).cursor;
    const int64_t left = collected - place.remainder * kTile;
    if (left <= 0) return;
    const auto size = static_cast<uint32_t>(left < kTile ? left : kTile);
    const int64_t first = place.quotient * room + place.remainder * kTile;
    Entry<Key>* entries = team.shared().data();
    team.each([&](int lane) {
      for (uint32_t at = lane; at < size; at += kTeam)
        entries[at] = memory.element<Entry<Key>>(kEntries, first + at);
    });
    sort<kTeam>(team, entries, size);
    if (collected <= kTile) return emit_first<kTeam>(memory, team, place.quotient, entries, count(memory));
    team.each([&](int lane) {
      for (uint32_t at = lane; at < size; at += kTeam)
        memory.element<Entry<Key>>(kEntries, first + at) = entries[at];
    });
  }

  int64_t items;
  int64_t tiles;
  int64_t room;
};

/// For a `k` over a tile, of which just so many were collected: merges sorted runs, each entry finding its
/// rank by a search in the other runs. The launch that leaves one run makes the results, and later ones do
/// nothing.
template <class Key>
struct MergeRuns : Ranking {
  static constexpr int64_t kWays = 8;

  SHAPEWRIGHT_PORTABLE int64_t live_items(const Memory& memory) const {
    const int64_t taken = count(memory);
    return taken > int64_t{1} << run_bits ? rows * taken : 0;
  }

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const uint32_t taken = count(memory);
    const int64_t run = int64_t{1} << run_bits;
    const Division place = divide(item, taken);
    const auto entry = [&](int64_t at) {
      return memory.element<Entry<Key>>(kEntries, place.quotient * room + at);
    };
    const Entry<Key> own = entry(place.remainder);
    const int64_t first = place.remainder & -(run * kWays);
    int64_t rank = first + (place.remainder & (run - 1));
    for (int64_t start = first; start < first + run * kWays && start < taken; start += run) {
      if (start == (place.remainder & -run)) continue;
      int64_t low = start;
      for (int64_t high = start + run < taken ? start + run : taken; low < high;) {
        const int64_t middle = (low + high) / 2;
        entry(middle).precedes(own) ? low = middle + 1 : high = middle;
      }
      rank += low - start;
    }
    if (run * kWays >= taken) return emit(memory, places(memory, taken), place.quotient, rank, own.index);
    memory.element<Entry<Key>>(kMerged, place.quotient * room + rank) = own;
  }

  int64_t items;
  int64_t room;
  int run_bits;
};

}  // namespace shapewright::exec::gpu
