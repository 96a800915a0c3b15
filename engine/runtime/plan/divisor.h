// Division by multiplication.
#pragma once

#include <bit>
#include <cstdint>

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

}  // namespace shapewright::exec
