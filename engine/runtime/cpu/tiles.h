// Kernels that make a matrix tile by tile. Threads share the tiles, and each tile passes through the
// pointwise ops that follow while it is still in the cache.
#pragma once

#include "engine/runtime/cpu/program.h"

namespace shapewright::exec {

/// Memory of a step that each worker has for itself, on a cache line.
class WorkerScratch {
 public:
  /// Appends its view to the step's.
  WorkerScratch(SegmentBuilder& steps, int64_t bytes, std::vector<View>& views);

  std::byte* operator()(Operands at, int worker) const { return at[operand_] + worker * bytes_; }

 private:
  size_t operand_;
  int64_t bytes_;
};

/// The result is `matrices` of the same size, one below the other.
struct Tiling {
  int64_t matrices = 1;
  /// Where the tiles of one matrix begin, and lastly its number of rows or of columns.
  Dims row_cuts;
  Dims column_cuts;
  /// Of all tiles, as `Threads` counts it.
  int64_t cost = 0;
  int64_t scratch_bytes = 0;
};

/// Cuts for `parts` of about equal length, or fewer, at multiples of `grain`.
Dims even_cuts(int64_t length, int64_t parts, int64_t grain = 1);

/// One tile to be made.
struct TileTask {
  Operands reads;
  int64_t matrix;
  /// Its places among the cuts.
  size_t band;
  size_t group;
  /// Within the matrix.
  Tile tile;
  /// Dense.
  std::byte* result;
  std::byte* scratch;
  int worker;
};

/// The result, as `[rows, columns]` of an element of four bytes.
View add_tiles(SegmentBuilder& steps, ElementType element, Tiling tiling, std::vector<View> reads,
               std::function<void(const TileTask&)> make_tile);

constexpr int64_t divided_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
constexpr int64_t rounded_up(int64_t count, int64_t grain) { return divided_up(count, grain) * grain; }

}  // namespace shapewright::exec
