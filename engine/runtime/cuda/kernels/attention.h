// What `Attention` does between its two products, and `RotaryEmbedding`.
#pragma once

#include "engine/runtime/cuda/kernels/nest.h"
#include "engine/runtime/cuda/kernels/rows.h"

namespace shapewright::exec::gpu {

/// Turns each row of scores in operand 0 into weights. Operand 1 is the mask if `mask_type` is known, and
/// operand 2, if there is one, the number of each batch's keys. The nest gives the offset of a row's mask,
/// its batch and its query.
template <class T>
struct Weigh : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const Part part = part_of(row);
    const auto place = nest.at(row);
    const int64_t keys = memory.at[2] ? memory.element<int64_t>(2, place[1]) : length;
    if (keys < 0 || keys > length) return memory.decline();
    const int64_t position = place[2] + keys - added;
    const auto x = [&](int64_t index) -> T {
      const int64_t key = index - part.begin;
      if (key >= keys || key >= mask_length || (left >= 0 && position - key > left) ||
          (right >= 0 && key - position > right))
        return -INFINITY;
      T score = load<T>(memory.at[0], index, type);
      if (cap != 0) score = cap * std::tanh(score / cap);
      if (mask_type == ElementType::unknown) return score;
      const T mask = load<T>(memory.at[1], place[0] + key, mask_type);
      // A mask such as -1e9 swallows a score in the operands' type.
      return mask_type != ElementType::boolean ? narrowed(score + mask, type) : mask != 0 ? score : -INFINITY;
    };
    const T top = peak<T>(team, part.begin, part.end, x);
    const T total =
        sum<T>(team, part.begin, part.end, [&](int64_t index) { return std::exp(x(index) - top); });
    fill(memory, team, part,
         [&](int64_t index) { return top == -INFINITY ? 0 : std::exp(x(index) - top) / total; });
  }

  Nest<3> nest;
  /// The first query is at the position of the key that is so far from the end.
  int64_t added;
  int64_t left;
  int64_t right;
  T cap;
  ElementType mask_type;
  int64_t mask_length;
};

/// Operands: the result, the source, the cosines, the sines and any positions, all dense. The nest gives the
/// offset of a pair's first element, its token, and its number.
template <class T>
struct Rotate {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto place = nest.at(item);
    const int64_t entry = memory.at[4] ? memory.element<int64_t>(4, place[1]) : place[1];
    if (entry < -entries || entry >= entries) return memory.decline();
    const int64_t angle = (entry < 0 ? entry + entries : entry) * pairs + place[2];
    const T cosine = load<T>(memory.at[2], angle, type);
    const T sine = load<T>(memory.at[3], angle, type);
    const T x = load<T>(memory.at[1], place[0], type);
    const T y = load<T>(memory.at[1], place[0] + distance, type);
    store(memory.at[0], place[0], type, cosine * x - sine * y);
    store(memory.at[0], place[0] + distance, type, sine * x + cosine * y);
  }

  Nest<3> nest;
  int64_t items;
  ElementType type;
  int64_t entries;
  int64_t pairs;
  int64_t distance;  // between the two of a pair
};

}  // namespace shapewright::exec::gpu
