// Element-wise ops and activations.
#include <algorithm>
#include <numbers>

#include "engine/convert/tensorflow/call.h"

namespace shapewright::convert {
namespace {

sw::Value like(Builder& to, double number, const sw::Value& value) {
  return to.scalar(number, value.element());
}

sw::Value activation(Builder& to, std::string_view name, const sw::Value& x) {
  if (name == "Relu" || name == "Tanh") return to.op(name, {x});
  if (name != "Relu6" && name != "ReluN1To1" && name != "Relu0To1")
    throw sw::Error("cannot convert the activation " + in_quotes(name));
  return to.op("Clip", {x, like(to, name == "ReluN1To1" ? -1 : 0, x), like(to, name == "Relu6" ? 6 : 1, x)});
}

Values direct(Builder& to, const Call& call) {
  return {activated(to, call, to.op(call.target.empty() ? call.node.op : call.target, call.inputs()))};
}

Values negated(Builder& to, const Call& call) { return {to.op("Not", {to.op(call.target, call.inputs())})}; }
Values clipped(Builder& to, const Call& call) { return {activation(to, call.node.op, call.input(0))}; }
Values square(Builder& to, const Call& call) { return {to.op("Mul", {call.input(0), call.input(0)})}; }
Values rsqrt(Builder& to, const Call& call) {
  return {to.op("Reciprocal", {to.op("Sqrt", {call.input(0)})})};
}

Values cast(Builder& to, const Call& call) {
  return {to.cast(call.input(0), call.result_type(sw::ElementType::unknown))};
}

Values squared_difference(Builder& to, const Call& call) {
  const sw::Value difference = to.op("Sub", call.inputs());
  return {to.op("Mul", {difference, difference})};
}

Values log1p(Builder& to, const Call& call) {
  return {to.op("Log", {to.op("Add", {call.input(0), like(to, 1, call.input(0))})})};
}

Values expm1(Builder& to, const Call& call) {
  return {to.op("Sub", {to.op("Exp", {call.input(0)}), like(to, 1, call.input(0))})};
}

Values erfc(Builder& to, const Call& call) {
  return {to.op("Sub", {like(to, 1, call.input(0)), to.op("Erf", {call.input(0)})})};
}

Values is_finite(Builder& to, const Call& call) {
  return {to.op("Not", {to.op("Or", {to.op("IsInf", {call.input(0)}), to.op("IsNaN", {call.input(0)})})})};
}

Values leaky_relu(Builder& to, const Call& call) {
  return {to.op("LeakyRelu", {call.input(0)}, {{"alpha", call.real("alpha", 0.2F)}})};
}

/// ONNX has `Gelu` only from opset 20 on.
Values gelu(Builder& to, const Call& call) {
  const sw::Value x = call.input(0);
  const auto times = [&](const sw::Value& value, double factor) {
    return to.op("Mul", {value, like(to, factor, x)});
  };
  sw::Value gate;
  if (call.flag("approximate")) {
    const sw::Value cube = to.op("Mul", {to.op("Mul", {x, x}), x});
    const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    gate = to.op("Tanh", {times(to.op("Add", {x, times(cube, 0.044715)}), scale)});
  } else {
    gate = to.op("Erf", {times(x, 1 / std::numbers::sqrt2)});
  }
  return {to.op("Mul", {times(x, 0.5), to.op("Add", {gate, like(to, 1, x)})})};
}

bool is_never_negative(Builder& to, const sw::Value& value) {
  const auto contents = value.contents();
  return contents && std::ranges::all_of(*contents, [&](const sw::Dim& element) {
           return static_cast<bool>(to.graph().prove(ge(element, 0)));
         });
}

/// ONNX's `Div` of integers truncates, and its `Mod` has the sign of the divisor.
Values floor_divide(Builder& to, const Call& call) {
  const sw::Value a = call.input(0);
  const sw::Value b = call.input(1);
  if (!is_integer(a.element())) return {to.op("Floor", {to.op("Div", {a, b})})};
  if (is_never_negative(to, a) && is_never_negative(to, b)) return {to.op("Div", {a, b})};
  const sw::Value multiple = to.op("Sub", {a, to.op("Mod", {a, b})});
  if (a.element() == sw::ElementType::int64 && a.contents()) return {to.op("Div", {multiple, b})};
  // Near the least integer the multiple wraps, so it is only compared.
  const sw::Value truncated = to.op("Div", {a, b});
  const sw::Value is_above = to.op("Not", {to.op("Equal", {to.op("Mul", {truncated, b}), multiple})});
  return {to.op("Sub", {truncated, to.cast(is_above, a.element())})};
}

Values floor_modulo(Builder& to, const Call& call) {
  if (is_integer(call.element(0))) return {to.op("Mod", call.inputs())};
  const sw::Value divisor = call.input(1);
  const sw::Value rest = to.op("Mod", call.inputs(), {{"fmod", 1}});
  const sw::Value signs = to.op("Mul", {to.op("Sign", {rest}), divisor});
  const sw::Value differ = to.op("Less", {signs, like(to, 0, rest)});
  return {to.op("Where", {differ, to.op("Add", {rest, divisor}), rest})};
}

Values divide_no_nan(Builder& to, const Call& call) {
  const sw::Value zero = like(to, 0, call.input(1));
  return {to.op("Where", {to.op("Equal", {call.input(1), zero}), zero, to.op("Div", call.inputs())})};
}

Values clip_by_value(Builder& to, const Call& call) {
  return {to.op("Max", {to.op("Min", {call.input(0), call.input(2)}), call.input(1)})};
}

Values add_all(Builder& to, const Call& call) {
  sw::Value sum = call.input(0);
  for (size_t index = 1; index < call.operands.size(); ++index) sum = to.op("Add", {sum, call.input(index)});
  return {sum};
}

Values add_bias(Builder& to, const Call& call) {
  sw::Value bias = call.input(1);
  if (call.has_channels_first() && call.rank(0) > 2)
    bias = to.op("Unsqueeze", {bias, to.list(ascending(1, call.rank(0) - 2))});
  return {to.op("Add", {call.input(0), bias})};
}

Values select(Builder& to, const Call& call) {
  sw::Value condition = call.input(0);
  // In the first version, a vector chooses whole rows.
  if (call.node.op == "Select" && call.rank(0) == 1 && call.rank(1) > 1)
    condition = to.op("Unsqueeze", {condition, to.list(ascending(1, call.rank(1) - 1))});
  if (call.element(1) != sw::ElementType::boolean)
    return {to.op("Where", {condition, call.input(1), call.input(2)})};
  // ONNX Runtime has no `Where` of bools.
  const sw::Value otherwise = to.op("And", {to.op("Not", {condition}), call.input(2)});
  return {to.op("Or", {to.op("And", {condition, call.input(1)}), otherwise})};
}

constexpr int kPointwise = Conversion::pointwise;
constexpr int kBoth = Conversion::pointwise | Conversion::of_sizes;
// clang-format off
constexpr Conversion kConversions[] = {
    {"Abs", direct, kBoth}, {"Neg", direct, kBoth}, {"Sign", direct, kBoth}, {"Square", square, kBoth},
    {"Add", direct, kBoth}, {"AddV2", direct, kBoth, "Add"}, {"AddN", add_all, kBoth},
    {"Sub", direct, kBoth}, {"Mul", direct, kBoth}, {"Pow", direct, kPointwise},
    {"Div", direct, kBoth}, {"RealDiv", direct, kPointwise, "Div"},
    {"DivNoNan", divide_no_nan, kPointwise}, {"FloorDiv", floor_divide, kBoth},
    {"FloorMod", floor_modulo, kBoth}, {"SquaredDifference", squared_difference, kBoth},
    {"Maximum", direct, kBoth, "Max"}, {"Minimum", direct, kBoth, "Min"},
    {"ClipByValue", clip_by_value, kBoth}, {"BiasAdd", add_bias, kPointwise},

    {"Equal", direct, kBoth}, {"NotEqual", negated, kBoth, "Equal"},
    {"Less", direct, kBoth}, {"LessEqual", direct, kBoth, "LessOrEqual"},
    {"Greater", direct, kBoth}, {"GreaterEqual", direct, kBoth, "GreaterOrEqual"},
    {"LogicalAnd", direct, kPointwise, "And"}, {"LogicalOr", direct, kPointwise, "Or"},
    {"LogicalNot", direct, kPointwise, "Not"}, {"IsNan", direct, kPointwise, "IsNaN"},
    {"IsInf", direct, kPointwise}, {"IsFinite", is_finite, kPointwise},
    {"Select", select, Conversion::of_sizes}, {"SelectV2", select, kBoth}, {"Cast", cast},

    {"Floor", direct, kPointwise}, {"Ceil", direct, kPointwise}, {"Round", direct, kPointwise},
    {"Rint", direct, kPointwise, "Round"}, {"Sqrt", direct, kPointwise}, {"Rsqrt", rsqrt, kPointwise},
    {"Reciprocal", direct, kPointwise}, {"Inv", direct, kPointwise, "Reciprocal"},
    {"Exp", direct, kPointwise}, {"Expm1", expm1, kPointwise}, {"Log", direct, kPointwise},
    {"Log1p", log1p, kPointwise}, {"Erf", direct, kPointwise}, {"Erfc", erfc, kPointwise},
    {"Sin", direct, kPointwise}, {"Cos", direct, kPointwise}, {"Tan", direct, kPointwise},
    {"Asin", direct, kPointwise}, {"Acos", direct, kPointwise}, {"Atan", direct, kPointwise},
    {"Sinh", direct, kPointwise}, {"Cosh", direct, kPointwise}, {"Tanh", direct, kPointwise},
    {"Asinh", direct, kPointwise}, {"Acosh", direct, kPointwise}, {"Atanh", direct, kPointwise},

    {"Relu", direct, kPointwise}, {"Relu6", clipped, kPointwise}, {"ReluN1To1", clipped, kPointwise},
    {"Relu0To1", clipped, kPointwise}, {"LeakyRelu", leaky_relu, kPointwise}, {"PRelu", direct, kPointwise},
    {"Elu", direct, kPointwise}, {"Selu", direct, kPointwise}, {"Gelu", gelu, kPointwise},
    {"Sigmoid", direct, kPointwise}, {"HardSwish", direct, kPointwise}, {"Softplus", direct, kPointwise},
    {"Softsign", direct, kPointwise},
};
// clang-format on

}  // namespace

sw::Value activated(Builder& to, const Call& call, const sw::Value& value) {
  const std::string name = call.text("activation", "");
  return name.empty() ? value : activation(to, name, value);
}

std::span<const Conversion> math_conversions() { return kConversions; }

}  // namespace shapewright::convert
