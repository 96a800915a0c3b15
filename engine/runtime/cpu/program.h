// A chain of pointwise functions on the CPU. Each function passes over a block of elements that stays in the
// first-level cache, in float32, and only the chain's outputs go to memory.
#pragma once

#include "engine/runtime/cpu/simd/map.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// A part of a matrix.
struct Tile {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

class Program {
 public:
  /// Its columns are the chain's last axis, and its rows all the others.
  explicit Program(const Chain& chain);

  /// The operands of a step that calls it: the chain's inputs and outputs.
  const std::vector<View>& views() const { return views_; }
  /// Whether all that it does is to store its source.
  bool only_stores() const { return only_stores_; }
  int64_t scratch_bytes() const { return registers_ * kBlock * int64_t{sizeof(float)}; }
  /// For each element, as `Threads` counts it.
  int64_t cost() const { return cost_; }

  /// `source` is the tile of the chain's source, dense, if it has one.
  void operator()(Operands at, const Tile& tile, std::byte* source, std::byte* scratch) const;

 private:
  class Compiler;
  static constexpr int64_t kBlock = 1536;

  /// Where a value lies. In a register and in the source, a stride says only whether the value varies that
  /// way.
  struct Slot {
    enum class Kind : uint8_t { view, source, scratch };
    Kind kind = Kind::scratch;
    size_t index = 0;
    int64_t row = 0;
    int64_t column = 0;
    int64_t width = sizeof(float);
  };
  struct Operation {
    MapKernel kernel;
    std::vector<Slot> slots;  // the result first
  };
  struct Memory;

  void run_block(const Memory& memory, const Tile& block) const;

  std::vector<View> views_;
  Dims widths_;  // of each view's elements
  std::vector<Operation> operations_;
  Dims dims_;
  int64_t registers_ = 0;
  int64_t cost_ = 0;
  bool only_stores_ = false;
};

Dims broadcast_dims(std::span<const View> views);

/// What the CPU makes of chains.
const ChainTarget& cpu_chains();

/// `map` of the operands, which broadcast together, rounded to `element`. The result may be a permuted view.
View add_map(SegmentBuilder& steps, Map map, std::vector<View> operands,
             ElementType element = ElementType::float32);
/// `view` itself if it has that type.
View converted(SegmentBuilder& steps, const View& view, ElementType element = ElementType::float32);

}  // namespace shapewright::exec
