// Kernels that move bytes: the strided copy, and the copy through indices.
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

/// Operands: the target, the updates, the tuples of int64 indices, and a word for each run of elements that a
/// tuple can name; all dense. A first launch claims the runs, and a second fills them. Two tuples that name
/// one run would race, so the second launch declines if it finds another's claim.
struct Scatter {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const int64_t tuple = claims ? item : item / run_length;
    int64_t run = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t index = memory.as<int64_t>(2)[tuple * depth + axis];
      if (index < -extents[axis] || index >= extents[axis]) return memory.decline();
      run = run * extents[axis] + (index < 0 ? index + extents[axis] : index);
    }
    int64_t& claim = memory.as<int64_t>(3)[run];
    if (claims) {
      claim = tuple;
    } else if (claim != tuple) {
      memory.decline();
    } else {
      move_unit(memory.at[0] + (run * run_length + item % run_length) * width, memory.at[1] + item * width,
                width);
    }
  }

  int64_t items;
  bool claims;
  int64_t run_length;
  int width;
  int depth;
  std::array<int64_t, Gather::kMostDepth> extents{};
};

/// Operands: the coordinates, the flat indices and the dimensions, all dense.
struct Unravel {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    auto rest = load<int64_t>(memory.at[1], item, index_type);
    for (int64_t axis = rank; axis-- > 0;) {
      const auto dim = load<int64_t>(memory.at[2], axis, dim_type);
      if (rest < 0 || dim <= 0) return memory.decline();
      store(memory.at[0], axis * items + item, index_type, rest % dim);
      rest /= dim;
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

}  // namespace shapewright::exec::gpu
