// How the Gather and Scatter families address the data in input 0 by the indices in input 1.
#pragma once

#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

template <class T>
std::vector<T> part(const std::vector<T>& list, size_t begin, size_t end = SIZE_MAX) {
  return {list.begin() + static_cast<ptrdiff_t>(begin),
          list.begin() + static_cast<ptrdiff_t>(std::min(end, list.size()))};
}

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Which of the indices in input 1 address one axis: every `stride`th, from `first` on.
struct Column {
  size_t first = 0;
  size_t stride = 1;
};

/// Requires that the indices lie on an axis of length `extent`, as far as they are stored or followed, or
/// else that `unchecked` holds.
void require_indices_within(OpContext& op, Expr extent, Column column = {}, Expr unchecked = 0);
/// A constant index counted from the front, if it is in range.
std::optional<int64_t> fixed_place(const Element& index, int64_t extent);
/// The axis of `GatherElements` or `ScatterElements`, and what both require of data and indices.
size_t elements_axis(OpContext& op);
/// How many axes of the data each row of the indices addresses, after `skipped` ones.
size_t index_depth(OpContext& op, size_t skipped);
/// `prefix` followed by the row `row` of `indices`, counted from the front, if that is constant and in range.
std::optional<Index> addressed(const SmallTensor& data, Index prefix, const SmallTensor& indices, Index row);

/// The runs of elements in input 0 that the indices name. A gather reads them and a scatter writes them.
struct Addressing {
  int64_t count;
  int64_t run_length;
  eval::Slot<int64_t> offsets;  // in runs
  eval::Body compute;           // fills `offsets`
};

/// For the `Elements` ops and for the `ND` ops. Every index is checked before it is used.
Addressing by_element(eval::Operands& operands);
Addressing by_tuple(eval::Operands& operands);

}  // namespace shapewright
