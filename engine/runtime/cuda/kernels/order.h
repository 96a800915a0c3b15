// The order in which TopK, ArgMax and NonMaxSuppression rank elements.
#pragma once

#include <cstring>

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {

/// Elements as unsigned keys of `bits` bits, the best one least. -0 equals 0, and NaN is above all else.
struct Order {
  Order(ElementType element, bool greatest_first)
      : type(element),
        is_real(is_float(element)),
        bits(is_real && bit_width(element) < 32 ? 32 : bit_width(element)),
        mask(UINT64_MAX >> (64 - bits)),
        sign(is_real || is_signed_integer(element) ? mask / 2 + 1 : 0),
        flip(greatest_first ? mask : 0) {}

  template <class Real, class Bits>
  SHAPEWRIGHT_PORTABLE uint64_t real_key(std::byte* data, int64_t index) const {
    const Real value = load<Real>(data, index, type);
    Bits pattern = 0;
    memcpy(&pattern, &value, sizeof(pattern));
    return std::isnan(value) ? mask : value < 0 ? static_cast<Bits>(~pattern) : pattern | sign;
  }

  SHAPEWRIGHT_PORTABLE uint64_t key(std::byte* data, int64_t index) const {
    if (!is_real) return ((static_cast<uint64_t>(load<int64_t>(data, index, type)) & mask) ^ sign) ^ flip;
    return (bits == 32 ? real_key<float, uint32_t>(data, index) : real_key<double, uint64_t>(data, index)) ^
           flip;
  }

  ElementType type;
  bool is_real;
  int bits;
  uint64_t mask;
  uint64_t sign;
  uint64_t flip;
};

}  // namespace shapewright::exec::gpu
