// Kernels that move elements by their indices.
#pragma once

#include "engine/runtime/cuda/kernels/grid.h"
#include "engine/runtime/cuda/kernels/nest.h"

namespace shapewright::exec::gpu {

/// Operands: the target, the data and the indices. Strides are in bytes, and for the indices in elements.
/// Each item reads `depth` adjacent indices, which address as many axes of the data.
struct Gather {
  static constexpr int kMostDepth = 8;

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    auto offsets = nest.at(item);
    for (int axis = 0; axis < depth; ++axis) {
      const auto index = load<int64_t>(memory.at[2], offsets[2] + axis, index_type);
      if (index < -extents[axis] || index >= extents[axis]) return memory.decline();
      offsets[1] += (index < 0 ? index + extents[axis] : index) * strides[axis];
    }
    move_unit(memory.at[0] + offsets[0], memory.at[1] + offsets[1], unit);
  }

  Nest<3> nest;
  int unit = 1;
  int64_t items = 0;
  ElementType index_type = ElementType::int64;
  int depth = 0;
  std::array<int64_t, kMostDepth> extents{};
  std::array<int64_t, kMostDepth> strides{};
};

/// Operands: the target, the updates, the tuples of indices, and a word for each run of units that a tuple
/// can name; all dense. Of two tuples that name one run the later wins, so each run is claimed before it is
/// filled.
struct Scatter {
  enum class Phase : uint8_t { clear, claim, fill };

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto [tuple, first_run, place] = nest.at(item);
    int64_t run = first_run;
    for (int axis = 0; axis < depth; ++axis) {
      const auto index = load<int64_t>(memory.at[2], tuple * depth + axis, index_type);
      if (index < -extents[axis] || index >= extents[axis]) return memory.decline();
      run += (index < 0 ? index + extents[axis] : index) * strides[axis];
    }
    auto& claim = memory.element<uint32_t>(3, run);
    if (phase == Phase::clear) {
      claim = 0;
    } else if (phase == Phase::claim) {
      atomic_raise(claim, static_cast<uint32_t>(tuple));
    } else if (claim == tuple) {
      move_unit(memory.at[0] + run * run_bytes + place, memory.at[1] + tuple * run_bytes + place, unit);
    }
  }

  Nest<3> nest;
  int64_t items = 0;
  Phase phase = Phase::clear;
  int64_t run_bytes = 0;
  int unit = 1;
  ElementType index_type = ElementType::int64;
  int depth = 0;
  std::array<int64_t, Gather::kMostDepth> extents{};
  std::array<int64_t, Gather::kMostDepth> strides{};  // in runs
};

/// `Trilu`. Operands: the result, the source, and the number of the diagonal if there is one. The nest gives
/// both offsets in elements, and how far an element is above the main diagonal.
struct Triangle {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto offsets = nest.at(item);
    const int64_t diagonal = memory.at[2] ? memory.element<int64_t>(2, 0) : 0;
    const bool is_kept = keeps_upper ? offsets[2] >= diagonal : offsets[2] <= diagonal;
    with_unit(width, [&](auto zero) {
      using Unit = decltype(zero);
      memory.element<Unit>(0, offsets[0]) = is_kept ? memory.element<Unit>(1, offsets[1]) : zero;
    });
  }

  Nest<3> nest;
  int64_t items;
  int width;
  bool keeps_upper;
};

/// Operands: the coordinates, the flat indices and the dimensions, all dense.
struct Unravel {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    auto rest = load<int64_t>(memory.at[1], item, index_type);
    for (int64_t axis = rank; axis-- > 0;) {
      const auto dim = load<int64_t>(memory.at[2], axis, dim_type);
      if (rest < 0 || dim <= 0) return memory.decline();
      const Division index = divide(rest, dim);
      store(memory.at[0], axis * items + item, index_type, index.remainder);
      rest = index.quotient;
    }
    if (rest != 0) memory.decline();
  }

  int64_t items;
  int64_t rank;
  ElementType index_type;
  ElementType dim_type;
};

/// Overwrites what lies past the end of an axis of the one operand. The nest gives an element's offset, and
/// its index on that axis.
struct FillPadding {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto offsets = nest.at(item);
    if (offsets[1] >= memory.length(extent)) store(memory.at[0], offsets[0], type, value);
  }

  Nest<2> nest;
  int64_t items;
  Extent extent;
  ElementType type;
  float value;
};

/// Writes lengths to the one operand, or -1 for each if a kernel has declined. The last takes that mark away.
struct StateShapes {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t /*item*/) const {
    for (int index = 0; index < count; ++index)
      memory.element<int64_t>(0, index) = memory.status[0] == 0 ? memory.length(extents[index]) : -1;
    if (is_last) memory.status[0] = 0;
  }

  int count = 0;
  std::array<Extent, 128> extents{};
  bool is_last = false;
  int64_t items = 1;
};

}  // namespace shapewright::exec::gpu
