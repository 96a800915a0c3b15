#include "engine/ops/symbolic/element_arithmetic.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "engine/ops/symbolic/contents.h"
#include "solver/expr/evaluate.h"
#include "solver/expr/linear.h"

namespace shapewright {
namespace {

/// The bits of a float's significand; 0 for a type whose arithmetic is not followed.
int precision_of(ElementType type) {
  switch (type) {
    case ElementType::float64: return 53;
    case ElementType::float32: return 24;
    case ElementType::float16: return 11;
    case ElementType::bfloat16: return 8;
    default: return 0;
  }
}

uint64_t magnitude(int64_t value) { return value < 0 ? 0 - static_cast<uint64_t>(value) : value; }
bool is_power_of_two(int64_t value) { return std::has_single_bit(magnitude(value)); }
bool is_exact(const Element& a) { return a.known() && !a.rounded; }
bool is_scaling(const Element& a) {
  return is_exact(a) && a.numerator.is_constant() && is_power_of_two(a.numerator.offset());
}

/// The greatest number that divides all of the constants in the sum `e`.
uint64_t common_divisor(Expr e) {
  uint64_t divisor = magnitude(e.offset());
  for (const Term& term : e.terms()) divisor = std::gcd(divisor, magnitude(term.coefficient));
  return divisor;
}

Element fraction(Expr numerator, Wide denominator) {
  const int64_t positive = narrow(denominator < 0 ? -denominator : denominator);
  const auto shared = static_cast<int64_t>(std::gcd(common_divisor(numerator), magnitude(positive)));
  return {floor_div(denominator < 0 ? -numerator : numerator, shared), positive / shared};
}

/// The numerators of two fractions over one denominator.
struct Aligned {
  int64_t denominator;
  Expr left;
  Expr right;

  Aligned(const Element& a, const Element& b)
      : denominator(narrow(Wide{a.denominator} / std::gcd(a.denominator, b.denominator) * b.denominator)),
        left(a.numerator * (denominator / a.denominator)),
        right(b.numerator * (denominator / b.denominator)) {}
};

/// One of `a` and `b`, picked by `pick` from their numerators.
template <class Pick>
Element either(const Element& a, const Element& b, const Pick& pick) {
  if (!a.known() || !b.known()) return {};
  const Aligned both(a, b);
  const Expr picked = pick(both.left, both.right);
  Element result = fraction(picked, both.denominator);
  result.rounded = (a.rounded || b.rounded) && !result.is_integer();
  return result;
}

/// Whether `e` is made of constants below 2^bits and, if `of_sizes`, of symbols that are never negative.
/// The contract's limits speak of sizes, so they must not be turned on data or on a sentinel like INT64_MAX.
bool is_modest(Expr e, int bits, bool of_sizes) {
  bool modest = true;
  const auto inspect = [&](Expr sum) {
    modest = modest && magnitude(sum.offset()) >> bits == 0;
    for (const Term& term : sum.terms()) modest = modest && magnitude(term.coefficient) >> bits == 0;
  };
  inspect(e);
  for_each_atom(e, [&](const Atom& atom) {
    if (atom.kind == AtomKind::symbol && of_sizes && atom.range.low < 0) modest = false;
    for (const Expr operand : atom.operands) inspect(operand);
  });
  return modest;
}

Interval range_of_type(ElementType type) {
  const int bits = bit_width(type);
  if (bits == 64) return {is_signed_integer(type) ? kInt64Min : 0, kInt64Max};
  const int64_t count = int64_t{1} << bits;
  return is_signed_integer(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

}  // namespace

Element ElementArithmetic::wrap(Expr value) const {
  if (!is_integer(type_) || bit_width(type_) < 8) return {};
  if (type_ == ElementType::int64 && is_modest(value, 48, false)) return Element::integer(value);
  const auto [low, high] = range_of_type(type_);
  if (op_.proves(ge(value, low) && le(value, high))) return Element::integer(value);
  if (bit_width(type_) == 64) return {};
  // Where it can wrap only once, a conditional says so, and later facts may still decide it.
  const int64_t period = high - low + 1;
  const Interval range = value.range();
  if (range.low < low - period || range.high > high + period) {
    return Element::integer(floor_mod(value - low, period) + low);
  }
  return Element::integer(
      select(gt(value, high), value - period, select(lt(value, low), value + period, value)));
}

Element ElementArithmetic::round_constant(double value) const {
  if (type_ == ElementType::float64) return element_of(value);
  if (!(std::abs(value) < 0x1p62)) return {};
  if (type_ == ElementType::float32) return element_of(static_cast<float>(value));
  // ONNX Runtime may keep a 16-bit float in float32 between ops, so it is known only if both agree.
  const Element result = element_of(value);
  return result.known() ? exactly(result, Limit::to_be_proved) : result;
}

/// Whether `value` is below 2^precision in magnitude.
bool ElementArithmetic::fits(Expr value, Limit limit) const {
  const int bits = precision_of(type_);
  if (bits <= 0) return false;
  const int64_t bound = int64_t{1} << bits;
  const Expr inside = gt(value, -bound) && lt(value, bound);
  if (inside.is_constant() || limit == Limit::to_be_proved || bits < 24 ||
      !is_modest(value, bits - 2, true)) {
    return op_.proves(inside);
  }
  try {
    op_.limit_to_precision(value, bits);
  } catch (const Undetermined&) {
    return false;
  }
  return true;
}

/// The fraction, whose denominator is a power of two, if the float holds it.
Element ElementArithmetic::exactly(const Element& fraction, Limit limit) const {
  if (fraction.numerator == 0) return fraction;
  if (precision_of(type_) < 24) {
    return fraction.denominator <= (1 << 14) && fits(fraction.numerator, limit) ? fraction : Element{};
  }
  const int twos = std::min(std::countr_zero(common_divisor(fraction.numerator)), 62);
  return fits(floor_div(fraction.numerator, int64_t{1} << twos), limit) ? fraction : Element{};
}

/// The float nearest to a fraction. Unless it is an integer, `n / d` is at least `1 / d` from one, which is
/// more than half a unit in the last place while `n` fits the significand.
Element ElementArithmetic::nearest_to(const Element& fraction) const {
  // The `2 * n` of `n / 1.5` is no size and is in no float, so the contract's limit does not cover it.
  if (is_power_of_two(fraction.denominator))
    return exactly(fraction, fraction.is_integer() ? Limit::granted : Limit::to_be_proved);
  if (precision_of(type_) < 24 || !fits(fraction.numerator, Limit::to_be_proved)) return {};
  return {fraction.numerator, fraction.denominator, true, true};
}

/// The two roundings err by at most 3/4 of the sum's last place. With `p` the power of two below `d`, that is
/// less than `1 / d` if the last place is at most `1 / p` and `d` is below 4/3 of `p`, or else `1 / (2 * p)`.
Element ElementArithmetic::add_to_rounded(const Element& a, const Element& b) const {
  if (!a.nearest || !b.is_integer() || b.rounded || precision_of(type_) < 24) return {};
  const Expr numerator = a.numerator + b.numerator * a.denominator;
  const auto power = static_cast<int64_t>(std::bit_floor(magnitude(a.denominator)));
  const int spare_bits = Wide{3} * a.denominator < Wide{4} * power ? 0 : 1;
  const int64_t bound = (int64_t{1} << (precision_of(type_) - spare_bits)) / power * a.denominator;
  const bool kept = op_.proves(gt(numerator, -bound) && lt(numerator, bound));
  return kept ? Element{numerator, a.denominator, true} : Element{};
}

/// A denominator is a constant, so this stands for the quotient by the midpoint of its floor and ceiling.
Element ElementArithmetic::divide_by_symbol(const Element& a, const Element& b) const {
  const Aligned both(a, b);
  if (precision_of(type_) < 24 || !op_.proves(ne(both.right, 0))) return {};
  if (const auto quotient = exact_div(both.left, both.right)) return nearest_to(Element::integer(*quotient));
  if (const Element ratio = fixed_ratio(a, b); ratio.known()) return nearest_to(ratio);
  if (!fits(both.left, Limit::to_be_proved)) return {};
  return {2 * floor_div(both.left, both.right) + ne(floor_mod(both.left, both.right), 0), 2, true};
}

Element ElementArithmetic::cast_to_integer(const Element& a, ElementType from) const {
  if (!is_float(from)) return type_ == ElementType::int64 ? a : wrap(a.numerator);
  const Expr whole = op_.proves(ge(a.numerator, 0)) ? floor_div(a.numerator, a.denominator)
                                                    : trunc_div(a.numerator, a.denominator);
  // A float that is out of range does not wrap: what becomes of it depends on the machine.
  const Element result = wrap(whole);
  return result == Element::integer(whole) ? result : Element{};
}

Element ElementArithmetic::cast(const Element& a, ElementType from) const {
  if (!a.known() || from == type_) return a;
  if (type_ == ElementType::boolean) return Element::integer(ne(a.numerator, 0));
  if (is_integer(type_)) return cast_to_integer(a, from);
  if (precision_of(type_) == 0) return {};
  if (is_float(from) && precision_of(type_) >= std::max(precision_of(from), 24)) {
    return {a.numerator, a.denominator, a.rounded};
  }
  if (a.rounded) return {};
  if (!a.numerator.is_constant()) return exactly(a, a.is_integer() ? Limit::granted : Limit::to_be_proved);
  // By way of a double, a large integer would be rounded twice.
  const bool direct = type_ == ElementType::float32 && !is_float(from);
  return round_constant(direct ? static_cast<float>(a.numerator.offset()) : real_of(a).value());
}

Element ElementArithmetic::add(const Element& a, const Element& b) const {
  if (!a.known() || !b.known()) return {};
  if (!is_float(type_)) return wrap(a.numerator + b.numerator);
  if (a.numerator == 0 || b.numerator == 0) return a.numerator == 0 ? b : a;
  if (a.rounded || b.rounded) return a.rounded ? add_to_rounded(a, b) : add_to_rounded(b, a);
  if (real_of(a) && real_of(b)) return round_constant(*real_of(a) + *real_of(b));
  const Aligned both(a, b);
  const Element sum = fraction(both.left + both.right, both.denominator);
  // A sum with a fraction rounds long before 2^24, so the contract's limit does not cover it.
  return exactly(sum, sum.is_integer() ? Limit::granted : Limit::to_be_proved);
}

Element ElementArithmetic::subtract(const Element& a, const Element& b) const {
  if (is_float(type_)) return add(a, negate(b));
  return a.known() && b.known() ? wrap(a.numerator - b.numerator) : Element{};
}

Element ElementArithmetic::multiply(const Element& a, const Element& b) const {
  if (!a.known() || !b.known()) return {};
  if (!is_float(type_)) return wrap(a.numerator * b.numerator);
  if (real_of(a) && real_of(b)) return round_constant(*real_of(a) * *real_of(b));
  if (a == Element::integer(1) || b == Element::integer(1)) return a == Element::integer(1) ? b : a;
  const Element result = fraction(a.numerator * b.numerator, Wide{a.denominator} * b.denominator);
  if (a.rounded || b.rounded) {
    return (a.nearest && is_scaling(b)) || (b.nearest && is_scaling(a)) ? nearest_to(result) : Element{};
  }
  if ((is_scaling(a) || is_scaling(b)) && precision_of(type_) >= 24) return result;
  return exactly(result, result.is_integer() ? Limit::granted : Limit::to_be_proved);
}

Element ElementArithmetic::divide(const Element& a, const Element& b) const {
  if (!is_float(type_) && b.known()) op_.require(ne(b.numerator, 0), "it divides by 0");
  if (!a.known() || !b.known() || b.numerator == 0) return {};
  if (!is_float(type_)) {
    const bool plain = op_.proves(ge(a.numerator, 0) && ge(b.numerator, 0));
    // A divisor beyond all sizes is how a comparison is written for an importer that has none.
    if (plain && b.numerator.constant().value_or(0) > UINT32_MAX &&
        op_.proves(lt(a.numerator - b.numerator, b.numerator)))
      return Element::integer(ge(a.numerator, b.numerator));
    const Expr quotient = plain ? floor_div(a.numerator, b.numerator) : trunc_div(a.numerator, b.numerator);
    // The least integer divided by -1 has no value: it traps on some machines.
    const Element result = wrap(quotient);
    return quotient.is_constant() && result != Element::integer(quotient) ? Element{} : result;
  }
  if (is_scaling(b)) return multiply(a, fraction(b.denominator, b.numerator.offset()));
  if (a.rounded || b.rounded) return {};
  if (real_of(a) && real_of(b)) return round_constant(*real_of(a) / *real_of(b));
  if (!b.numerator.is_constant()) return divide_by_symbol(a, b);
  const Element quotient = fraction(a.numerator * b.denominator, Wide{a.denominator} * b.numerator.offset());
  // A divisor such as 0.7f is a large number over another, and no limit on sizes covers their product.
  if (b.denominator > 4 && !fits(quotient.numerator, Limit::to_be_proved)) return {};
  return nearest_to(quotient);
}

Element ElementArithmetic::remainder(const Element& a, const Element& b, bool truncating) const {
  if (!is_float(type_) && b.known()) op_.require(ne(b.numerator, 0), "it divides by 0");
  if (!is_exact(a) || !is_exact(b) || !op_.proves(ne(b.numerator, 0))) return {};
  if (is_float(type_) && !truncating) return {};
  const Aligned both(a, b);
  const bool floors = !truncating || op_.proves(ge(both.left, 0) && ge(both.right, 0));
  return fraction(floors ? floor_mod(both.left, both.right) : trunc_mod(both.left, both.right),
                  both.denominator);
}

Element ElementArithmetic::power(const Element& base, const Element& exponent) const {
  const auto times = real_of(exponent);
  if (!is_exact(base) || !times) return {};
  // The spec does not say how a power becomes an integer.
  if (!is_float(type_) && *times < 0) return {};
  if (const auto constant = real_of(base)) {
    // Libraries agree on `pow` only where it needs no rounding.
    const double value = std::pow(*constant, *times);
    const Element result = element_of(value);
    const bool simple = exponent.denominator <= 2 && std::abs(*constant) < 0x1p53 && std::abs(value) < 0x1p53;
    if (!simple || !result.known() || result.numerator == 0) return *constant == 0 ? result : Element{};
    const Element narrowed =
        ElementArithmetic(op_, ElementType::float32).exactly(result, Limit::to_be_proved);
    if (is_float(type_)) return narrowed.known() ? round_constant(value) : narrowed;
    return exponent.is_integer() || narrowed.known() ? cast(result, ElementType::float64) : Element{};
  }
  // ONNX Runtime multiplies these out.
  if (*times != 2 && *times != 3) return {};
  const Element square = multiply(base, base);
  const Element result = *times == 2 ? square : multiply(square, base);
  if (is_float(type_) || !result.known()) return result;
  // With more than one exponent it goes through double instead, so the result must be the same both ways.
  const Expr unwrapped = base.numerator * base.numerator * (*times == 2 ? 1 : base.numerator);
  const bool exact = result.numerator == unwrapped &&
                     ElementArithmetic(op_, ElementType::float64).fits(unwrapped, Limit::granted);
  return exact ? result : Element{};
}

Element ElementArithmetic::negate(const Element& a) const {
  if (!a.known()) return a;
  return is_float(type_) ? Element{-a.numerator, a.denominator, a.rounded, a.nearest} : wrap(-a.numerator);
}

Element ElementArithmetic::absolute(const Element& a) const {
  if (!a.known()) return a;
  return is_float(type_) ? Element{abs(a.numerator), a.denominator, a.rounded, a.nearest}
                         : wrap(abs(a.numerator));
}

Element ElementArithmetic::square_root(const Element& a) const {
  if (const auto constant = real_of(a)) return round_constant(std::sqrt(*constant));
  const Atom* atom = a.numerator.atom();
  const bool is_square = is_exact(a) && a.is_integer() && atom && atom->kind == AtomKind::product &&
                         atom->operands.size() == 2 && atom->operands[0] == atom->operands[1];
  return is_square ? Element::integer(abs(atom->operands[0])) : Element{};
}

Element floor_of(const Element& a) {
  return a.known() ? Element::integer(floor_div(a.numerator, a.denominator)) : a;
}

Element ceiling_of(const Element& a) {
  if (!a.known()) return a;
  const Expr rest = floor_mod(a.numerator, a.denominator);
  return Element::integer(rest.is_condition() ? floor_div(a.numerator, a.denominator) + rest
                                              : ceil_div(a.numerator, a.denominator));
}

Element round_of(const Element& a) {
  if (a.is_integer() || !is_exact(a)) return a.is_integer() ? a : Element{};
  if (const auto constant = real_of(a)) return element_of(std::nearbyint(*constant));
  // A half goes up only from an odd floor.
  const Expr odd = floor_mod(floor_div(a.numerator, a.denominator), 2);
  return Element::integer(floor_div(a.numerator + (a.denominator / 2 - 1) + odd, a.denominator));
}

Element sign_of(const Element& a) { return a.known() ? Element::integer(min(max(a.numerator, -1), 1)) : a; }

Element fixed_ratio(const Element& a, const Element& b) {
  if (!is_exact(a) || !is_exact(b) || a.numerator.is_constant() || b.numerator.is_constant()) return {};
  const Aligned both(a, b);
  const int64_t above = both.left.terms()[0].coefficient;
  const int64_t below = both.right.terms()[0].coefficient;
  return both.left * below == both.right * above ? fraction(above, below) : Element{};
}

Element minimum(const Element& a, const Element& b) {
  if (real_of(a) && real_of(b) && !(a.is_integer() && b.is_integer())) return real_of(a) < real_of(b) ? a : b;
  return either(a, b, [](Expr x, Expr y) { return min(x, y); });
}

Element maximum(const Element& a, const Element& b) {
  if (real_of(a) && real_of(b) && !(a.is_integer() && b.is_integer())) return real_of(a) < real_of(b) ? b : a;
  return either(a, b, [](Expr x, Expr y) { return max(x, y); });
}

Element choose(const Element& condition, const Element& if_true, const Element& if_false) {
  if (if_true == if_false && !if_true.rounded) return if_true;
  if (!condition.known()) return {};
  if (condition.numerator.is_constant()) return condition.numerator == 0 ? if_false : if_true;
  return either(if_true, if_false, [&](Expr x, Expr y) { return select(condition.numerator, x, y); });
}

Element compare(const Element& a, const Element& b, Expr (*relation)(Expr, Expr)) {
  // A floor and a ceiling place a value among the integers, and no finer.
  if (!a.known() || !b.known() || (a.rounded && !b.is_integer()) || (b.rounded && !a.is_integer())) return {};
  const Aligned both(a, b);
  return Element::integer(relation(both.left, both.right));
}

}  // namespace shapewright
