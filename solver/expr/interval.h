// Closed integer intervals with saturating arithmetic, and the integer divisions of Python.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace shapewright {

/// Holds any product of two int64 values.
__extension__ using Wide = __int128;

inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();

/// Python's `//`, and 0 for a divisor of 0.
template <class Integer>
constexpr Integer floor_quotient(Integer a, Integer b) {
  if (b == 0) return 0;
  return a / b - ((a % b != 0 && (a < 0) != (b < 0)) ? 1 : 0);
}

/// A `low` of kInt64Min or a `high` of kInt64Max means that there is no bound on that side.
struct Interval {
  int64_t low = kInt64Min;
  int64_t high = kInt64Max;

  /// The narrowest interval that holds [low, high].
  static Interval covering(Wide low, Wide high) {
    return {static_cast<int64_t>(std::clamp<Wide>(low, kInt64Min, kInt64Max - 1)),
            static_cast<int64_t>(std::clamp<Wide>(high, kInt64Min + 1, kInt64Max))};
  }
  static Interval point(int64_t value) { return covering(value, value); }

  bool has_low() const { return low != kInt64Min; }
  bool has_high() const { return high != kInt64Max; }
  bool empty() const { return low > high; }
  bool is_point() const { return low == high; }
  bool contains(int64_t value) const { return low <= value && value <= high; }
  bool operator==(const Interval&) const = default;
};

inline Interval meet(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
inline Interval join(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval floor_div(Interval a, Interval b);

}  // namespace shapewright
