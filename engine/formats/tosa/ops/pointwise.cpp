// Ops on single elements.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

Result is_nan(TosaFunction& to, Result x) {
  return to.pointwise("logical_not", {to.pointwise("equal", {x, x})});
}
Result plus(TosaFunction& to, Result x, double amount) {
  return to.pointwise("add", {x, to.like(amount, x)});
}
Result magnitude(TosaFunction& to, Result x) { return to.pointwise("abs", {x}); }
Result toward_zero(TosaFunction& to, Result x) {
  return to.pointwise("select", {is_negative(to, x), to.pointwise("ceil", {x}), to.pointwise("floor", {x})});
}
/// Of a float that is a whole number.
Result is_odd(TosaFunction& to, Result x) {
  const Result half = times(to, x, 0.5);
  return to.pointwise("greater", {half, to.pointwise("floor", {half})});
}

Result inverse_of(TosaFunction& to, Result x) {
  if (x->name == "transpose") return to.transpose(inverse_of(to, x->operands[0]), x->numbers);
  if (const auto number = x->number(); number && x->element == float32)
    return to.like(1 / static_cast<float>(*number), x);
  const bool is_root = x->name == "reciprocal" && x->operands[0]->name == "rsqrt";
  return is_root ? x->operands[0] : to.pointwise("reciprocal", {x});
}

Results direct(const Site& site) { return {site.to.pointwise(site.target, site.operands)}; }
Results compare(const Site& site) {
  return {site.quantiser.compare(site.target, site.operands[0], site.operands[1])};
}
Results swapped(const Site& site) {
  return {site.quantiser.compare(site.target, site.operands[1], site.operands[0])};
}

Results chain(const Site& site) {
  Result result = site.operands[0];
  for (const Result next : std::span(site.operands).subspan(1))
    result = site.to.pointwise(site.target, {result, next});
  return {site.node.op() == "Mean" ? times(site.to, result, 1.0 / static_cast<double>(site.operands.size()))
                                   : result};
}

/// 41 times its reciprocal is just below 1. So a quotient that is to be rounded is corrected by its residue.
Result fine_quotient(TosaFunction& to, Result a, Result b) {
  const Result rough = quotient(to, a, b);
  if (!is_float(a->element)) return rough;
  const Result residue = to.pointwise("sub", {a, to.pointwise("mul", {rough, b})});
  const Result fine = to.pointwise("add", {rough, quotient(to, residue, b)});
  return to.pointwise("select", {is_nan(to, fine), rough, fine});
}

Results divide(const Site& site) {
  const auto rounds = [](const sw::Node& user) {
    return user.op() == "Floor" || user.op() == "Ceil" || user.op() == "Round" ||
           (user.op() == "Cast" && is_integer(user.outputs()[0].element()));
  };
  const auto way = std::ranges::any_of(site.node.outputs()[0].users(), rounds) ? fine_quotient : quotient;
  return {way(site.to, site.operands[0], site.operands[1])};
}

Results modulo(const Site& site) {
  TosaFunction& to = site.to;
  const Result a = site.operands[0];
  const Result b = site.operands[1];
  if (is_float(a->element)) throw sw::Error("TOSA has no remainder of floats");
  const Result rest = to.pointwise("sub", {a, to.pointwise("mul", {quotient(to, a, b), b})});
  if (site.flag("fmod")) return {rest};
  const Result differ = to.pointwise("logical_xor", {is_negative(to, rest), is_negative(to, b)});
  const Result is_off = to.pointwise("logical_and", {differ, to.cast(rest, boolean)});
  return {to.pointwise("select", {is_off, to.pointwise("add", {rest, b}), rest})};
}

Result whole_power(TosaFunction& to, Result base, int64_t exponent) {
  if (exponent == 1) return base;
  const Result root = whole_power(to, base, exponent / 2);
  const Result square = to.pointwise("mul", {root, root});
  return exponent % 2 == 0 ? square : to.pointwise("mul", {square, base});
}

/// TOSA's power takes no negative base, and of 0 only a positive exponent.
Results power(const Site& site) {
  constexpr double kMostFactors = 64;
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const double known = site.operands[1]->number().value_or(NAN);
  const auto shaped = [&](Result result) { return Results{to.broadcast(result, site.output_shape())}; };
  if (known >= 1 && known <= kMostFactors && known == std::floor(known))
    return shaped(whole_power(to, x, static_cast<int64_t>(known)));
  if (!is_float(x->element)) throw sw::Error("TOSA has no power of integers");
  const Result y = std::isnan(known) ? to.cast(site.operands[1], x->element) : to.like(known, x);
  if (known > 0 && known != std::floor(known)) return shaped(to.pointwise("pow", {x, y}));
  const Result zero = to.like(0, x);
  const Result one = to.like(1, x);
  const Result is_zero = to.pointwise("equal", {x, zero});
  const Result size = to.pointwise("pow", {to.pointwise("select", {is_zero, one, magnitude(to, x)}), y});
  const Result of_zero =
      to.pointwise("select", {to.pointwise("greater", {y, zero}), zero,
                              to.pointwise("select", {is_negative(to, y), to.like(HUGE_VAL, x), one})});
  const Result with_sign = to.pointwise("select", {is_odd(to, y), to.pointwise("negate", {size}), size});
  const Result of_negative = to.pointwise(
      "select", {to.pointwise("equal", {y, to.pointwise("floor", {y})}), with_sign, to.like(NAN, x)});
  return shaped(to.pointwise(
      "select", {is_zero, of_zero, to.pointwise("select", {is_negative(to, x), of_negative, size})}));
}

Results root(const Site& site) { return {square_root(site.to, site.operands[0])}; }

Results reciprocal(const Site& site) { return {inverse_of(site.to, site.operands[0])}; }

Results tangent(const Site& site) {
  return {
      quotient(site.to, site.to.pointwise("sin", site.operands), site.to.pointwise("cos", site.operands))};
}

/// A tie goes to the even side.
Results round(const Site& site) {
  TosaFunction& to = site.to;
  const Result below = to.pointwise("floor", site.operands);
  const Result rest = to.pointwise("sub", {site.operands[0], below});
  const Result half = to.like(0.5, rest);
  const Result goes_up =
      to.pointwise("select", {is_odd(to, below), to.pointwise("greater_equal", {rest, half}),
                              to.pointwise("greater", {rest, half})});
  return {to.pointwise("select", {goes_up, plus(to, below, 1), below})};
}

Results sign(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const Result rest =
      offset_of(x->element) != 0 ? x : to.pointwise("select", {is_negative(to, x), to.like(-1, x), x});
  return {to.pointwise("select", {to.pointwise("greater", {x, to.like(0, x)}), to.like(1, x), rest})};
}

Results not_a_number(const Site& site) { return {is_nan(site.to, site.operands[0])}; }

Results infinite(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const auto equals = [&](const char* flag, double end) {
    return to.pointwise("equal", {x, to.like(site.flag(flag, true) ? end : NAN, x)});
  };
  return {to.pointwise("logical_or",
                       {equals("detect_positive", HUGE_VAL), equals("detect_negative", -HUGE_VAL)})};
}

Results relu(const Site& site) { return {site.to.clamp(site.operands[0], 0, HUGE_VAL)}; }

Results leaky_relu(const Site& site) {
  const Result x = site.operands[0];
  const Result slope = site.has(1) ? site.operands[1] : site.to.like(site.attribute("alpha", 0.01F), x);
  return {site.to.pointwise("select", {is_negative(site.to, x), site.to.pointwise("mul", {x, slope}), x})};
}

Results exponential_unit(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const bool is_scaled = site.node.op() == "Selu";
  const Result below = times(to, plus(to, to.pointwise("exp", {x}), -1),
                             site.attribute("alpha", is_scaled ? 1.67326319F : 1.0F));
  return {times(to, to.pointwise("select", {is_negative(to, x), below, x}),
                site.attribute("gamma", is_scaled ? 1.05070102F : 1.0F))};
}

Results hard_sigmoid(const Site& site) {
  TosaFunction& to = site.to;
  const Result line =
      plus(to, times(to, site.operands[0], site.attribute("alpha", 0.2F)), site.attribute("beta", 0.5F));
  return {to.clamp(line, 0, 1)};
}

/// In a form whose exponential cannot overflow.
Results softplus(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const Result tail = to.pointwise("exp", {to.pointwise("negate", {magnitude(to, x)})});
  return {to.pointwise("add", {to.clamp(x, 0, HUGE_VAL), to.pointwise("log", {plus(to, tail, 1)})})};
}

Results softsign(const Site& site) {
  return {quotient(site.to, site.operands[0], plus(site.to, magnitude(site.to, site.operands[0]), 1))};
}

Results hyperbolic(const Site& site) {
  TosaFunction& to = site.to;
  const auto half_power = [&](Result x) { return to.pointwise("exp", {plus(to, x, -std::log(2.0))}); };
  const Result cosine =
      to.pointwise("add", {half_power(site.operands[0]), half_power(to.pointwise("negate", site.operands))});
  return {site.node.op() == "Cosh" ? cosine
                                   : to.pointwise("mul", {cosine, to.pointwise("tanh", site.operands)})};
}

/// Two halvings of the angle leave a tangent below 0.2, where five terms of the series are exact in float32.
Result arctangent(TosaFunction& to, Result x) {
  const Result is_steep = to.pointwise("greater", {magnitude(to, x), to.like(1, x)});
  Result small = to.pointwise("select", {is_steep, inverse_of(to, x), x});
  for (int halving = 0; halving < 2; ++halving)
    small = quotient(to, small, plus(to, square_root(to, plus(to, whole_power(to, small, 2), 1)), 1));
  Result series = to.like(4.0 / 9, x);
  for (const double factor : {-4.0 / 7, 4.0 / 5, -4.0 / 3, 4.0})
    series = plus(to, to.pointwise("mul", {series, whole_power(to, small, 2)}), factor);
  const Result angle = to.pointwise("mul", {series, small});
  const Result right = to.pointwise(
      "select", {is_negative(to, x), to.like(-std::numbers::pi / 2, x), to.like(std::numbers::pi / 2, x)});
  return to.pointwise("select", {is_steep, to.pointwise("sub", {right, angle}), angle});
}

Results inverse_function(const Site& site) {
  TosaFunction& to = site.to;
  const std::string op = site.node.op();
  const Result x = site.operands[0];
  const Result above = plus(to, x, 1);
  const Result below = to.pointwise("sub", {to.like(1, x), x});
  const auto logarithm = [&](Result a, Result b) {
    return to.pointwise("log", {to.pointwise("add", {a, b})});
  };
  if (op == "Atan") return {arctangent(to, x)};
  if (op == "Asin")
    return {arctangent(to, quotient(to, x, square_root(to, to.pointwise("mul", {above, below}))))};
  if (op == "Acos") return {times(to, arctangent(to, square_root(to, quotient(to, below, above))), 2)};
  if (op == "Atanh") return {times(to, to.pointwise("log", {quotient(to, above, below)}), 0.5)};
  if (op == "Acosh")
    return {logarithm(x, to.pointwise("mul", {square_root(to, above), square_root(to, plus(to, x, -1))}))};
  // Past 4096 the 1 is lost in rounding, and the square may overflow.
  const Result size = magnitude(to, x);
  const Result root = to.pointwise(
      "maximum", {size, square_root(to, plus(to, whole_power(to, to.clamp(size, 0, 4096), 2), 1))});
  const Result angle = logarithm(size, root);
  return {to.pointwise("select", {is_negative(to, x), to.pointwise("negate", {angle}), angle})};
}

Results shrink(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  if (!is_float(x->element)) throw sw::Error("it is lowered for floats alone");
  const double bound = site.attribute("lambd", 0.5F);
  const double bias = site.attribute("bias", 0.0F);
  const Result rest = to.pointwise(
      "select", {to.pointwise("greater", {x, to.like(bound, x)}), plus(to, x, -bias), to.like(0, x)});
  return {
      to.pointwise("select", {to.pointwise("greater", {to.like(-bound, x), x}), plus(to, x, bias), rest})};
}

Results clip(const Site& site) {
  const auto bound = [&](size_t index, const char* name, float fallback) -> std::optional<double> {
    if (!site.has(index)) return site.attribute(name, fallback);
    const auto data = site.node.inputs()[index].constant();
    return data ? std::optional(data->reals().at(0)) : std::nullopt;
  };
  const auto low = bound(1, "min", -HUGE_VALF);
  const auto high = bound(2, "max", HUGE_VALF);
  Result x = site.operands[0];
  if (low && high && !std::isnan(*low) && !std::isnan(*high)) return {site.to.clamp(x, *low, *high)};
  if (site.has(1)) x = site.to.pointwise("maximum", {x, site.operands[1]});
  return {site.has(2) ? site.to.pointwise("minimum", {x, site.operands[2]}) : x};
}

/// TOSA rounds a float to the nearest integer, and ONNX toward zero.
Results cast(const Site& site) {
  const Result x = site.operands[0];
  const sw::ElementType element = site.node.outputs()[0].element();
  return {site.to.cast(is_float(x->element) && is_integer(element) ? toward_zero(site.to, x) : x, element)};
}

Results shift_bits(const Site& site) {
  const bool goes_left = site.word("direction", "") == "LEFT";
  if (offset_of(site.operands[0]->element) == 0) throw sw::Error("it is lowered for uint8 and uint16 alone");
  return {site.to.pointwise(goes_left ? "logical_left_shift" : "logical_right_shift", site.operands)};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Add", direct, "add"}, {"Sub", direct, "sub"}, {"Mul", direct, "mul"}, {"Div", divide}, {"Mod", modulo},
    {"Pow", power}, {"Sum", chain, "add"}, {"Mean", chain, "add"}, {"Max", chain, "maximum"},
    {"Min", chain, "minimum"}, {"Neg", direct, "negate"}, {"Abs", direct, "abs"}, {"Sign", sign},
    {"Floor", direct, "floor"}, {"Ceil", direct, "ceil"}, {"Round", round}, {"Cast", cast}, {"CastLike", cast},

    {"Exp", direct, "exp"}, {"Log", direct, "log"}, {"Sin", direct, "sin"}, {"Cos", direct, "cos"},
    {"Tan", tangent}, {"Sinh", hyperbolic}, {"Cosh", hyperbolic}, {"Tanh", direct, "tanh"},
    {"Sigmoid", direct, "sigmoid"}, {"Erf", direct, "erf"}, {"Sqrt", root}, {"Reciprocal", reciprocal},
    {"Atan", inverse_function}, {"Asin", inverse_function}, {"Acos", inverse_function},
    {"Atanh", inverse_function}, {"Asinh", inverse_function}, {"Acosh", inverse_function},

    {"Relu", relu}, {"LeakyRelu", leaky_relu}, {"PRelu", leaky_relu}, {"Elu", exponential_unit},
    {"Selu", exponential_unit}, {"HardSigmoid", hard_sigmoid}, {"Softplus", softplus}, {"Softsign", softsign},
    {"Clip", clip}, {"Shrink", shrink},

    {"Where", direct, "select"}, {"And", direct, "logical_and"}, {"Or", direct, "logical_or"},
    {"Xor", direct, "logical_xor"}, {"Not", direct, "logical_not"}, {"Equal", compare, "equal"},
    {"Greater", compare, "greater"}, {"GreaterOrEqual", compare, "greater_equal"}, {"Less", swapped, "greater"},
    {"LessOrEqual", swapped, "greater_equal"}, {"IsNaN", not_a_number}, {"IsInf", infinite},
    {"BitwiseAnd", direct, "bitwise_and"}, {"BitwiseOr", direct, "bitwise_or"},
    {"BitwiseXor", direct, "bitwise_xor"}, {"BitwiseNot", direct, "bitwise_not"}, {"BitShift", shift_bits},
};
// clang-format on

}  // namespace

Result times(TosaFunction& to, Result value, double factor) {
  return factor == 1 ? value : to.pointwise("mul", {value, to.like(factor, value)});
}

Result is_negative(TosaFunction& to, Result value) {
  return to.pointwise("greater", {to.like(0, value), value});
}

Result square_root(TosaFunction& to, Result x) { return inverse_of(to, to.pointwise("rsqrt", {x})); }

Result quotient(TosaFunction& to, Result a, Result b) {
  return is_float(a->element) ? to.pointwise("mul", {a, inverse_of(to, b)}) : to.pointwise("intdiv", {a, b});
}

std::span<const Lowering> pointwise_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
