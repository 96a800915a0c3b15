#include "engine/formats/tosa/integers/quantised.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

constexpr int64_t kLongestShift = 62;

/// `multiplier / 2^shift`
struct Factor {
  int64_t multiplier;
  int64_t shift;
};

/// LiteRT's multiplier has 31 bits, or 15 for the sums of int16 products.
Factor factor_of(double ratio, int64_t divisor, bool is_short) {
  int exponent = 0;
  Factor factor{std::llround(std::ldexp(std::frexp(ratio, &exponent), 31)), 0};
  factor.shift = 31 - exponent;
  if (factor.multiplier > INT32_MAX) factor = {factor.multiplier / 2, factor.shift - 1};
  const int room = static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor))) - 1;
  factor = {(factor.multiplier << room) / divisor, factor.shift + room};
  if (is_short)
    factor = {std::min<int64_t>((factor.multiplier + (1 << 15)) >> 16, INT16_MAX), factor.shift - 16};
  return factor.shift > kLongestShift ? Factor{0, kLongestShift} : factor;
}

std::string rescale_attributes(bool is_long, bool rounds_twice, bool per_channel, bool from_unsigned,
                               bool to_unsigned) {
  return fmt::format(
      "scale32 = {}, rounding_mode = #tosa.rounding_mode<{}_ROUND>, per_channel = {}, "
      "input_unsigned = {}, output_unsigned = {}",
      is_long, rounds_twice ? "DOUBLE" : "SINGLE", per_channel, from_unsigned, to_unsigned);
}

}  // namespace

int64_t Levels::level_of(double value) const {
  if (std::isnan(value)) return zero;
  const double level = std::nearbyint(value / scale) + static_cast<double>(zero);
  return static_cast<int64_t>(std::clamp(level, lowest_of(element), highest_of(element)));
}

bool takes_zero(sw::ElementType element, int64_t zero) {
  return is_byte(element) || zero == offset_of(element);
}

Result centred(TosaFunction& to, const Quantised& x) {
  if (x.integers->element == int32 || !takes_zero(x.integers->element, x.zero)) {
    const Result wide = to.cast(x.integers, int32);
    return x.zero == 0 ? wide : to.pointwise("sub", {wide, to.like(static_cast<double>(x.zero), wide)});
  }
  return rescale(to, {x.integers, {1}, x.zero}, {int32, 1, 0});
}

Result rescale(TosaFunction& to, const Quantised& x, const Levels& levels) {
  const Result input = x.integers;
  if (x.scales == std::vector{levels.scale} && x.divisor == 1 && x.zero == levels.zero &&
      input->element == levels.element)
    return input;
  if (!takes_zero(levels.element, levels.zero)) {
    const Result wide = rescale(to, x, {int32, levels.scale, 0});
    if (!wide) return nullptr;
    const Result moved = to.pointwise("add", {wide, to.like(static_cast<double>(levels.zero), wide)});
    return to.cast(to.clamp(moved, lowest_of(levels.element), highest_of(levels.element)), levels.element);
  }
  Quantised other = x;
  if (input->name == "transpose" && x.scales.size() == 1) {
    other.integers = input->operands[0];
    const Result result = rescale(to, other, levels);
    return result ? to.transpose(result, input->numbers) : nullptr;
  }
  if (!takes_zero(input->element, x.zero)) {
    other.integers = centred(to, x);
    other.zero = 0;
    return rescale(to, other, levels);
  }
  const bool is_short = input->element == kInt48;
  // The op is defined only for values that have fewer bits than its shift.
  const int64_t least_shift = is_byte(input->element) ? 9 : is_short ? 2 : 16;
  Integers multipliers;
  Integers shifts;
  for (const double scale : x.scales) {
    const Factor factor = factor_of(scale / levels.scale, x.divisor, is_short);
    if (factor.shift < least_shift) return nullptr;
    multipliers.push_back(factor.multiplier);
    shifts.push_back(factor.shift);
  }
  const bool rounds_twice =
      to.rounds_as_litert() && x.rounds_twice && !is_short && std::ranges::max(shifts) > 31;
  const Results operands{input, to.integers(is_short ? int16 : int32, {std::ssize(shifts)}, multipliers),
                         to.integers(int8, {std::ssize(shifts)}, shifts),
                         to.splat(static_cast<double>(x.zero), input->element, 1),
                         to.splat(static_cast<double>(levels.zero), levels.element, 1)};
  return to.add({"rescale", operands,
                 rescale_attributes(!is_short, rounds_twice, shifts.size() > 1, false, false), levels.element,
                 input->shape});
}

int64_t rescaled(int64_t value, double scale, const Levels& levels) {
  const auto [multiplier, shift] = factor_of(scale / levels.scale, 1, false);
  if (shift < 1) return levels.level_of(static_cast<double>(value) * scale);
  const int64_t first_rounding = shift <= 31 ? 0 : value < 0 ? -(1 << 30) : 1 << 30;
  const int64_t steps = (value * multiplier + (int64_t{1} << (shift - 1)) + first_rounding) >> shift;
  return levels.level_of(static_cast<double>(steps) * levels.scale);
}

/// It computes in int16: the input with 7 more bits, and a ramp from -1 to 1 with 15 bits after the point.
std::optional<int64_t> hard_swish(int64_t value, double scale, const Levels& levels) {
  const auto saturated = [](double x) { return std::clamp<double>(x, INT16_MIN, INT16_MAX); };
  const auto product = [](double x, const Factor& factor) {
    return std::floor(x * static_cast<double>(factor.multiplier) / 0x1p15 + 0.5);
  };
  const Factor to_output = factor_of(static_cast<float>(scale / 128 / levels.scale), 1, true);
  const Factor to_ramp = factor_of(static_cast<float>(scale * 256 / 3), 1, true);
  if (to_output.shift < 15) return std::nullopt;
  const auto fine = static_cast<double>(value * 128);
  const int growth = 15 - static_cast<int>(to_ramp.shift);
  const double ramp = growth > 0 ? saturated(2 * product(saturated(std::ldexp(fine, growth - 1)), to_ramp))
                                 : std::round(std::ldexp(product(fine, to_ramp), growth));
  const double gated = std::trunc(std::floor((ramp + 0x1p15) / 2) * product(fine, to_output) / 0x1p15);
  return levels.level_of(std::round(std::ldexp(gated, 15 - static_cast<int>(to_output.shift))) *
                         levels.scale);
}

Result at_border(TosaFunction& to, Result value, bool is_argument) {
  const sw::ElementType element = value->element;
  if (offset_of(element) == 0) return value;
  // The bits of half the range are those of a held 0, and the bits of 0 those of a held half.
  const Result outer = to.splat(0, element, 1);
  const Result inner = to.splat(static_cast<double>(offset_of(element)), element, 1);
  const Results operands{value, to.splat(1 << 30, int32, 1), to.splat(30, int8, 1),
                         is_argument ? outer : inner, is_argument ? inner : outer};
  return to.add({"rescale", operands, rescale_attributes(true, false, false, is_argument, !is_argument),
                 element, value->shape});
}

}  // namespace shapewright::convert
