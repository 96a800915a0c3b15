// Flat indices to coordinates, in an array of fewer than 2^31 elements.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace shapewright::exec {

/// For any `n` below 2^31, `n / value` is `n * multiplier >> shift`, and the multiplier fits 32 bits.
struct Divisor {
  /// `divisor` is in [1, 2^31).
  explicit Divisor(int64_t divisor)
      : value(static_cast<uint64_t>(divisor)),
        shift(31 + static_cast<int>(std::bit_width(value - 1))),
        multiplier(((uint64_t{1} << shift) + value - 1) / value) {}

  uint64_t value;
  int shift;
  uint64_t multiplier;
};

/// The coordinates on axis `a` start at `result + a * stride`. False if an index is outside the array.
bool unravel(int64_t* result, int64_t stride, std::span<const int64_t> indices,
             std::span<const Divisor> dims);

}  // namespace shapewright::exec
