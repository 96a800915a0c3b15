#include "solver/expr/interval.h"

#include <array>

namespace shapewright {
namespace {

// Stands for an absent bound: beyond int64 even after a division by any int64.
constexpr Wide kInfinity = Wide{1} << 126;

Wide low_of(Interval a) { return a.has_low() ? a.low : -kInfinity; }
Wide high_of(Interval a) { return a.has_high() ? a.high : kInfinity; }
bool is_infinite(Wide a) { return a == kInfinity || a == -kInfinity; }
Wide signed_infinity(Wide a, Wide b) { return (a < 0) == (b < 0) ? kInfinity : -kInfinity; }

Wide times(Wide a, Wide b) {
  if (a == 0 || b == 0) return 0;
  return is_infinite(a) || is_infinite(b) ? signed_infinity(a, b) : a * b;
}

Wide over(Wide a, Wide b) {
  if (is_infinite(a)) return signed_infinity(a, b);
  if (b <= 0 || is_infinite(b)) return floor_quotient(a, b);
  return floor_quotient(static_cast<int64_t>(a), static_cast<int64_t>(b));  // many times as fast
}

/// The range of a function that is monotone in each argument.
template <Wide (*function)(Wide, Wide)>
Interval corners(Interval a, Interval b) {
  const std::array values{function(low_of(a), low_of(b)), function(low_of(a), high_of(b)),
                          function(high_of(a), low_of(b)), function(high_of(a), high_of(b))};
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return Interval::covering(*low, *high);
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  return Interval::covering(a.has_low() && b.has_low() ? Wide{a.low} + b.low : -kInfinity,
                            a.has_high() && b.has_high() ? Wide{a.high} + b.high : kInfinity);
}

Interval operator*(Interval a, Interval b) {
  if (a == Interval{1, 1}) return b;  // most coefficients
  return corners<times>(a, b);
}

Interval floor_div(Interval a, Interval b) {
  Interval result = b.contains(0) ? Interval{0, 0} : Interval{kInt64Max, kInt64Min};
  if (b.high > 0) result = join(result, corners<over>(a, meet(b, {1, kInt64Max})));
  if (b.low < 0) result = join(result, corners<over>(a, meet(b, {kInt64Min, -1})));
  return result;
}

}  // namespace shapewright
