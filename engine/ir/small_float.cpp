#include "engine/ir/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace shapewright {
namespace {

struct Format {
  uint32_t sign;  // the mask
  int fraction_bits;
  int bias;
  uint32_t largest;  // the code of the greatest finite value
  uint32_t nan;
  bool has_infinity;  // its code follows `largest`

  /// Such a format has no negative zero.
  bool nan_is_sign() const { return nan == sign; }
};

Format format_of(ElementType type) {
  switch (type) {
    case ElementType::float16: return {0x8000, 10, 15, 0x7BFF, 0x7E00, true};
    case ElementType::bfloat16: return {0x8000, 7, 127, 0x7F7F, 0x7FC0, true};
    case ElementType::float8e4m3fn: return {0x80, 3, 7, 0x7E, 0x7F, false};
    case ElementType::float8e4m3fnuz: return {0x80, 3, 8, 0x7F, 0x80, false};
    case ElementType::float8e5m2: return {0x80, 2, 15, 0x7B, 0x7E, true};
    case ElementType::float8e5m2fnuz: return {0x80, 2, 16, 0x7F, 0x80, false};
    case ElementType::float6e2m3: return {0x20, 3, 1, 0x1F, 0x20, false};
    case ElementType::float6e3m2: return {0x20, 2, 3, 0x1F, 0x20, false};
    default: return {0x8, 1, 1, 0x7, 0x8, false};  // float4e2m1
  }
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 255;

uint32_t encode_power(double value, Rounding rounding) {
  if (std::isnan(value)) return kPowerNan;
  if (value == 0) return 0;
  int code = kPowerNan;
  if (std::isfinite(value)) {
    const double fraction = 2 * std::frexp(std::abs(value), &code);  // in [1, 2)
    const bool up = rounding.power == Rounding::Power::up
                        ? fraction > 1
                        : rounding.power == Rounding::Power::nearest && fraction >= 1.5;
    code += kPowerBias - (up ? 0 : 1);
  }
  return static_cast<uint32_t>(std::clamp(code, 0, rounding.saturate ? kPowerNan - 1 : kPowerNan));
}

}  // namespace

double decode_small_float(ElementType type, uint32_t bits) {
  if (type == ElementType::float8e8m0) {
    return bits == kPowerNan ? std::nan("") : power_of_two(static_cast<int>(bits) - kPowerBias);
  }
  const Format format = format_of(type);
  if (bits == format.nan && bit_width(type) >= 8) return std::nan("");
  const uint32_t code = bits & (format.sign - 1);
  // A subnormal has the scale of exponent 1, without its leading bit.
  const uint32_t exponent = std::max(code >> format.fraction_bits, 1U);
  const uint32_t significand = code - ((exponent - 1) << format.fraction_bits);
  double magnitude =
      significand * power_of_two(static_cast<int>(exponent) - format.bias - format.fraction_bits);
  if (code > format.largest)
    magnitude = format.has_infinity && code == format.largest + 1 ? HUGE_VAL : std::nan("");
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

uint32_t encode_small_float(ElementType type, double value, Rounding rounding) {
  if (type == ElementType::float8e8m0) return encode_power(value, rounding);
  const Format format = format_of(type);
  const bool has_nan = bit_width(type) >= 8;
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;

  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  // A significand that rounds up to the next power of two carries into the exponent by itself.
  const auto significand =
      static_cast<uint32_t>(std::nearbyint(magnitude * power_of_two(format.fraction_bits - exponent)));
  const uint32_t code =
      (static_cast<uint32_t>(exponent + format.bias - 1) << format.fraction_bits) + significand;
  if (code == 0 && has_nan && format.nan_is_sign()) return 0;
  if (code <= format.largest) return sign | code;
  if (!has_nan || (rounding.saturate && bit_width(type) == 8)) return sign | format.largest;
  return sign | (format.has_infinity ? format.largest + 1 : format.nan);
}

}  // namespace shapewright
