// One order for elements of every numeric type, so that one sort serves all ops that need one.
#pragma once

#include "engine/ops/concrete/operands.h"

namespace shapewright::eval {

/// The elements of an input as unsigned keys in the same order. -0 equals 0, and NaN is above all else.
class SortKeys {
 public:
  SortKeys(Operands& operands, size_t input);
  uint64_t at(const Buffers& buffers, int64_t index) const;

 private:
  Slot<const double> reals_;
  Slot<const uint64_t> integers_;
  uint64_t sign_ = 0;
};

struct Ranked {
  uint64_t key;
  int64_t index;
  bool operator<(const Ranked& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// Puts the least `count` entries first, in order: by key, and ties to the lower index.
void sort_first(std::span<Ranked> entries, int64_t count);

}  // namespace shapewright::eval
