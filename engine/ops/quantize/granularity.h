// Which scale and zero point an element of a quantised tensor has.
#pragma once

#include <cstdint>

namespace shapewright {

class ConcreteContext;

/// The tensor is seen as `[outer, extent, inner]`. There is a scale for each index of the middle axis, or
/// with a `block`, for each so many of those and each outer and inner index. One scale in all is one block.
struct Granularity {
  int64_t outer;
  int64_t extent;
  int64_t inner;
  int64_t block;
  int64_t blocks;
};

/// Of input 0 and the scales in input 1. Throws CannotRun if their numbers disagree.
Granularity granularity_of(ConcreteContext& op);

}  // namespace shapewright
