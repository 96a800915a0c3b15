// Element-wise ops and activations.
#include <numbers>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"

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
  const sw::ElementType element = call.result_type(sw::ElementType::unknown);
  if (call.flag("Truncate") && !is_integer(element) && element != sw::ElementType::boolean &&
      !is_integer(call.element(0)) && element_size(element) < element_size(call.element(0)))
    throw sw::Error("cannot convert a cast that truncates a float, where ONNX rounds");
  return {to.cast(call.input(0), element)};
}

Values squared_difference(Builder& to, const Call& call) {
  const sw::Value difference = to.op("Sub", call.inputs());
  return {to.op("Mul", {difference, difference})};
}

/// `log(1 + x)` alone would lose a small `x` in the sum. So it is scaled by what was lost.
Values log1p(Builder& to, const Call& call) {
  const sw::Value x = call.input(0);
  const sw::Value one = like(to, 1, x);
  const sw::Value sum = to.op("Add", {x, one});
  const sw::Value kept = to.op("Sub", {sum, one});
  const sw::Value scale = to.op("Where", {to.op("Equal", {kept, x}), one, to.op("Div", {x, kept})});
  return {to.op("Where", {to.op("Equal", {sum, one}), x, to.op("Mul", {to.op("Log", {sum}), scale})})};
}

/// As `tanh(x / 2) * (exp(x) + 1)`, in which nothing cancels near 0.
Values expm1(Builder& to, const Call& call) {
  const sw::Value x = call.input(0);
  const sw::Value ratio = to.op("Tanh", {to.op("Mul", {x, like(to, 0.5, x)})});
  return {to.op("Mul", {ratio, to.op("Add", {to.op("Exp", {x}), like(to, 1, x)})})};
}

Values erfc(Builder& to, const Call& call) {
  return {to.op("Sub", {like(to, 1, call.input(0)), to.op("Erf", {call.input(0)})})};
}

Values finite(Builder& to, const Call& call) { return {is_finite(to, call.input(0))}; }

Values power(Builder& to, const Call& call) {
  if (is_integer(call.element(1)))
    call.checks.demand_not_negative("exponents that are not negative", call.input(1));
  return direct(to, call);
}

/// For the ops that do not broadcast, where ONNX's do.
void demand_like(const Call& call, size_t index, size_t model) {
  call.checks.demand_same_shape("operands of one shape", call.input(index), call.input(model));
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
  for (const size_t bound : {1, 2}) demand_like(call, bound, 0);
  return {to.op("Max", {to.op("Min", {call.input(0), call.input(2)}), call.input(1)})};
}

Values add_all(Builder& to, const Call& call) {
  sw::Value sum = call.input(0);
  for (size_t index = 1; index < call.operands.size(); ++index) {
    demand_like(call, index, 0);
    sum = to.op("Add", {sum, call.input(index)});
  }
  return {sum};
}

Values add_bias(Builder& to, const Call& call) {
  sw::Value bias = call.input(1);
  // Beside an image whose channels were put first, the bias has an axis for each that follows them.
  const int64_t channels = call.has_channels_first() ? 1 : bias.has_shape() ? -call.rank(1) : -1;
  call.checks.demand_same_extent("a bias for each channel", {call.input(0), channels}, {bias, 0});
  if (call.has_channels_first() && call.rank(0) > 2)
    bias = to.op("Unsqueeze", {bias, to.list(ascending(1, call.rank(0) - 2))});
  return {to.op("Add", {call.input(0), bias})};
}

Values select(Builder& to, const Call& call) {
  sw::Value condition = call.input(0);
  // The first version does not broadcast, and there a vector chooses whole rows.
  if (call.node.op == "Select") {
    for (const size_t index : {0, 2}) demand_like(call, index, 1);
    if (call.rank(0) == 1 && call.rank(1) > 1) {
      call.checks.demand_same_extent("a condition for each row", {condition, 0}, {call.input(1), 0});
      condition = to.op("Unsqueeze", {condition, to.list(ascending(1, call.rank(1) - 1))});
    }
  }
  if (call.element(1) != sw::ElementType::boolean)
    return {to.op("Where", {condition, call.input(1), call.input(2)})};
  // ONNX Runtime has no `Where` of bools.
  const sw::Value otherwise = to.op("And", {to.op("Not", {condition}), call.input(2)});
  return {to.op("Or", {to.op("And", {condition, call.input(1)}), otherwise})};
}

constexpr int kBoth = kPointwise | kOfSizes;
// clang-format off
constexpr Conversion kConversions[] = {
    {"Abs", direct, kBoth}, {"Neg", direct, kBoth}, {"Sign", direct, kBoth}, {"Square", square, kBoth},
    {"Add", direct, kBoth}, {"AddV2", direct, kBoth, "Add"}, {"AddN", add_all, kBoth},
    {"Sub", direct, kBoth}, {"Mul", direct, kBoth}, {"Pow", power, kPointwise},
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
    {"IsInf", direct, kPointwise}, {"IsFinite", finite, kPointwise},
    {"Select", select, kOfSizes}, {"SelectV2", select, kBoth}, {"Cast", cast, kOfIntegers},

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

std::span<const Conversion> math_conversions() { return kConversions; }

sw::Value activated(Builder& to, const Call& call, const sw::Value& value) {
  const std::string name = call.text("activation", "");
  return name.empty() ? value : activation(to, name, value);
}

sw::Value is_finite(Builder& to, const sw::Value& value) {
  return to.op("Not", {to.op("Or", {to.op("IsInf", {value}), to.op("IsNaN", {value})})});
}

}  // namespace shapewright::convert
