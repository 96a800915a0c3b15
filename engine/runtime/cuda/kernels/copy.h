// The strided copy, in three forms: by the widest unit that the addresses allow, by long rows, and by tiles.
#pragma once

#include "engine/runtime/cuda/kernels/grid.h"
#include "engine/runtime/cuda/kernels/nest.h"

namespace shapewright::exec::gpu {

/// Operands: the target and the source. Strides are in bytes.
struct Copy {
  /// A thread has this many loads in flight before it stores, which hides the memory's latency.
  static constexpr int kUnitsPerItem = 4;
  static constexpr int64_t kUnitsPerBlock = int64_t{kUnitsPerItem} * kThreadsPerBlock;

  Copy(const Nest<2>& all, int bytes)
      : nest(all),
        unit(bytes),
        units(all.iterations()),
        items(((units - 1) / kUnitsPerBlock + 1) * kThreadsPerBlock) {}

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const int64_t first = item / kThreadsPerBlock * kUnitsPerBlock + item % kThreadsPerBlock;
    with_unit(unit, [&](auto piece) {
      using Unit = decltype(piece);
      std::array<Unit, kUnitsPerItem> pieces{};
      std::array<int64_t, kUnitsPerItem> targets{};
      for (int turn = 0; turn < kUnitsPerItem; ++turn) {
        if (first + turn * kThreadsPerBlock >= units) continue;
        const auto offsets = nest.at(first + turn * kThreadsPerBlock);
        targets[turn] = offsets[0];
        pieces[turn] = element_at<Unit>(memory.at[1] + offsets[1], 0);
      }
      for (int turn = 0; turn < kUnitsPerItem; ++turn) {
        if (first + turn * kThreadsPerBlock < units)
          element_at<Unit>(memory.at[0] + targets[turn], 0) = pieces[turn];
      }
    });
  }

  Nest<2> nest;
  int unit;
  int64_t units;
  int64_t items;
};

/// A shorter row has too many of its bytes in its first and last pieces.
inline constexpr int64_t kLeastPiecedBytes = 256;

/// Wherever a row starts, it meets no more aligned pieces of 16 bytes than this.
SHAPEWRIGHT_PORTABLE inline int64_t pieces_in(int64_t row_bytes) { return (row_bytes + 30) / 16; }

/// Fills one aligned piece of a row at any address, from the two aligned pieces of the source that it spans.
SHAPEWRIGHT_PORTABLE inline void move_piece(std::byte* target, std::byte* source, int64_t bytes,
                                            int64_t piece) {
  const int64_t begin = piece * 16 - static_cast<int64_t>(reinterpret_cast<uintptr_t>(target) % 16);
  const auto skew = static_cast<int>((reinterpret_cast<uintptr_t>(source) + begin) % 16);
  if (begin < skew || begin - skew + (skew == 0 ? 16 : 32) > bytes) {  // nothing outside the row is read
    for (int64_t at = begin < 0 ? 0 : begin; at < begin + 16 && at < bytes; ++at)
      element_at<uint8_t>(target, at) = element_at<uint8_t>(source, at);
    return;
  }
  const SixteenBytes first = element_at<SixteenBytes>(source + begin - skew, 0);
  const SixteenBytes second = skew == 0 ? first : element_at<SixteenBytes>(source + begin - skew, 1);
  const auto joined = [shift = skew % 8 * 8](uint64_t low, uint64_t high) {
    return shift == 0 ? low : low >> shift | high << (64 - shift);
  };
  element_at<SixteenBytes>(target + begin, 0) =
      skew < 8 ? SixteenBytes{joined(first.low, first.high), joined(first.high, second.low)}
               : SixteenBytes{joined(first.high, second.low), joined(second.low, second.high)};
}

/// For long rows that are not aligned. The nest gives a row's two offsets, and the number of a piece in it.
struct CopyPieces {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto offsets = nest.at(item);
    move_piece(memory.at[0] + offsets[0], memory.at[1] + offsets[1], row_bytes, offsets[2]);
  }

  Nest<3> nest;
  int64_t items;
  int64_t row_bytes;
};

/// For matrices whose rows are adjacent units in the target, and whose columns are in the source. A tile goes
/// through shared memory, so that a warp reads and writes neighbours. The nest gives a tile's two offsets,
/// and its first row and column.
struct Transpose {
  static constexpr int kTeam = 256;
  static constexpr int kSide = 32;

  struct Shared {
    std::array<std::array<uint64_t, kSide + 1>, kSide> units;  // the one more spreads a column over the banks
  };

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const auto tile = nest.at(item);
    auto& units = team.shared().units;
    const auto each_unit = [&](bool by_rows, const auto& move) {
      team.each([&](int lane) {
        for (int line = lane / kSide; line < kSide; line += kTeam / kSide) {
          const int row = by_rows ? line : lane % kSide;
          const int column = by_rows ? lane % kSide : line;
          if (tile[2] + row < rows && tile[3] + column < columns) move(row, column);
        }
      });
    };
    with_unit(unit, [&](auto piece) {
      using Unit = decltype(piece);
      if constexpr (sizeof(Unit) <= sizeof(uint64_t)) {
        each_unit(false, [&](int row, int column) {
          units[row][column] = element_at<Unit>(memory.at[1] + tile[1] + column * column_stride, row);
        });
        each_unit(true, [&](int row, int column) {
          element_at<Unit>(memory.at[0] + tile[0] + row * row_stride, column) =
              static_cast<Unit>(units[row][column]);
        });
      }
    });
  }

  Nest<4> nest;
  int64_t items;
  int unit;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;     // in the target
  int64_t column_stride;  // in the source
};

}  // namespace shapewright::exec::gpu
