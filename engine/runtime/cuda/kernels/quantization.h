// `QuantizeLinear` and `DequantizeLinear`, between floats and integers.
#pragma once

#include "engine/ops/quantize/granularity.h"
#include "engine/runtime/cuda/kernels/nest.h"

namespace shapewright::exec::gpu {

/// Operands: the result, the source, the scales and any zero points, all dense. The nest gives an element's
/// outer, middle and inner index.
struct Rescale {
  /// Two of 4 bits share a byte, the first in its low half.
  SHAPEWRIGHT_PORTABLE int64_t integer(std::byte* data, int64_t index) const {
    if (integers != ElementType::int4 && integers != ElementType::uint4)
      return load<int64_t>(data, index, integers);
    const int bits = element_at<uint8_t>(data, index >> 1) >> (index & 1) * 4 & 15;
    return integers == ElementType::int4 && bits >= 8 ? bits - 16 : bits;
  }

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto index = nest.at(item);
    const int64_t at =
        scaled.block == 0
            ? index[1]
            : (index[0] * scaled.blocks + divide(index[1], scaled.block).quotient) * scaled.inner + index[2];
    const auto scale = load<float>(memory.at[2], at, scales);
    const int64_t zero = memory.at[3] ? integer(memory.at[3], at) : 0;
    if (!quantizes)
      return store(memory.at[0], item, reals, static_cast<float>(integer(memory.at[1], item) - zero) * scale);
    const float rounded =
        std::rint(load<float>(memory.at[1], item, reals) / scale) + static_cast<float>(zero);
    store(memory.at[0], item, integers, std::fmin(std::fmax(rounded, low), high));  // NaN becomes `low`
  }

  Nest<3> nest;
  int64_t items;
  Granularity scaled;
  ElementType reals;
  ElementType integers;
  ElementType scales;
  bool quantizes;
  float low = 0;
  float high = 0;
};

}  // namespace shapewright::exec::gpu
