// Ops that compute each element from the elements at the same index: arithmetic, logic, activations, casts.
#include <fmt/core.h>

#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {
namespace {

using Operands = std::span<const Element>;
using Math = const ElementArithmetic&;
using Formula = std::function<Element(Math, Operands)>;

/// Applies `formula`, in the arithmetic of `type`, to the first `count` inputs.
void follow(OpContext& op, const Shape& shape, ElementType type, size_t count, const Formula& formula) {
  if (!formula || !has_contents(op)) return;
  std::vector<SmallTensor> inputs;
  for (size_t index = 0; index < count; ++index) {
    auto input = small_or_unknown_input(op, index);
    if (!input) return;
    inputs.push_back(std::move(*input));
  }
  const ElementArithmetic arithmetic(op, type);
  Contents operands(count);
  fill_contents(op, shape, [&](const Index& index) {
    for (size_t input = 0; input < count; ++input) operands[input] = inputs[input].at(index);
    return formula(arithmetic, operands);
  });
}

void unary(OpContext& op, ElementType result, const Formula& formula) {
  op.set_element(0, result);
  op.set_shape(0, op.shape(0));
  follow(op, op.shape(0), result, 1, formula);
}

void unary(OpContext& op, const Formula& formula) { unary(op, op.element(0), formula); }

void binary(OpContext& op, ElementType result, const Formula& formula) {
  op.set_element(0, result);
  // Before opset 7 the second operand was laid along any axes of the first.
  if (op.opset() < 7) return op.set_shape(0, op.shape(0));
  const Shape shape = broadcast(op, op.shape(0), op.shape(1));
  op.set_shape(0, shape);
  follow(op, shape, result, 2, formula);
}

template <auto kOperation>
void arithmetic(OpContext& op) {
  binary(op, shared_element(op), [](Math math, Operands x) { return (math.*kOperation)(x[0], x[1]); });
}

template <Expr (*kRelation)(Expr, Expr)>
void comparison(OpContext& op) {
  shared_element(op);
  binary(op, ElementType::boolean, [](Math, Operands x) { return compare(x[0], x[1], kRelation); });
}

Element conjunction(const Element& a, const Element& b) {
  if (a == Element::integer(0) || b == Element::integer(0)) return Element::integer(0);
  return a.known() && b.known() ? Element::integer(a.numerator && b.numerator) : Element{};
}

Element negation(const Element& a) { return a.known() ? Element::integer(!a.numerator) : a; }

Element disjunction(const Element& a, const Element& b) {
  return negation(conjunction(negation(a), negation(b)));
}

Element exclusion(const Element& a, const Element& b) {
  return disjunction(conjunction(a, negation(b)), conjunction(negation(a), b));
}

template <Element (*kConnective)(const Element&, const Element&)>
void logic(OpContext& op) {
  binary(op, ElementType::boolean, [](Math, Operands x) { return kConnective(x[0], x[1]); });
}

template <class Bits>
void bitwise(OpContext& op) {
  binary(op, shared_element(op), [](Math, Operands x) {
    const auto values = integers_of({x[0], x[1]});
    const auto bits = values ? constants_of(*values) : std::nullopt;
    return bits ? Element::integer(Bits{}((*bits)[0], (*bits)[1])) : Element{};
  });
}

void bit_shift(OpContext& op) {
  const std::string direction = op.string_attribute("direction");
  if (direction != "LEFT" && direction != "RIGHT") throw CannotRun{"its direction must be LEFT or RIGHT"};
  const ElementType type = shared_element(op);
  binary(op, type, [&](Math math, Operands x) {
    const int64_t distance = x[1].known() ? x[1].numerator.constant().value_or(-1) : -1;
    if (distance < 0 || distance >= std::min(bit_width(type), 63)) return Element{};
    const Element factor = Element::integer(int64_t{1} << distance);
    if (direction == "LEFT") return math.multiply(x[0], factor);
    // The sign bit is shifted in, which rounds down.
    return x[0].known() ? Element::integer(floor_div(x[0].numerator, factor.numerator)) : Element{};
  });
}

void modulo(OpContext& op) {
  const bool truncating = op.int_attribute("fmod", 0) != 0;
  binary(op, shared_element(op),
         [&](Math math, Operands x) { return math.remainder(x[0], x[1], truncating); });
}

/// An activation of the first input, times the second. They do not broadcast.
void gated_unit(OpContext& op) {
  op.set_element(0, shared_element(op));
  op.set_shape(0, op.shape(0));
  expect_shape(op, 1, op.shape(0));
}

/// `combine` is folded over the operands from the left.
void variadic(OpContext& op, const std::function<Element(Math, const Element&, const Element&)>& combine) {
  const ElementType type = shared_element(op);
  op.set_element(0, type);
  const Shape shape = broadcast_inputs(op);
  for (size_t index = 0; index < op.input_count() && op.opset() < 8; ++index) {
    const Shape& own = op.shape(index, shape.size(), shape.size());
    for (size_t axis = 0; axis < own.size(); ++axis) op.require_equal(own[axis], shape[axis], "the shapes");
  }
  op.set_shape(0, shape);
  if (!combine) return;
  follow(op, shape, type, op.input_count(), [&](Math math, Operands x) {
    Element result = x[0];
    for (const Element& next : x.subspan(1)) result = combine(math, result, next);
    return result;
  });
}

void where(OpContext& op) {
  const ElementType type = shared_element(op, 1);
  op.set_element(0, type);
  const Shape shape = broadcast(op, broadcast(op, op.shape(0), op.shape(1)), op.shape(2));
  op.set_shape(0, shape);
  follow(op, shape, type, 3, [](Math, Operands x) { return choose(x[0], x[1], x[2]); });
}

/// A bound of `Clip`, if it has one on that `side` (-1 or 1). Exporters write the greatest float or infinity
/// for "no bound", and no element comes near either.
std::optional<Element> clip_bound(const OpContext& op, size_t index, std::string_view name, double side) {
  constexpr double kFar = 0x1p100;
  if (op.opset() < 11) {
    const double value = op.has_attribute(name) ? op.float_attribute(name) : side * kFar;
    return side * value < kFar ? std::optional(element_of(value)) : std::nullopt;
  }
  if (!op.has_input(index)) return std::nullopt;
  const Tensor* data = op.constant(index);
  if (data && is_readable(data->element) && data->size() == 1 && side * data->real(0) >= kFar) return {};
  const auto given = small_input(op, index);
  return given && given->elements.size() == 1 ? given->elements[0] : Element{};
}

void clip(OpContext& op) {
  unary(op, shared_element(op), [&](Math, Operands x) {
    const auto low = clip_bound(op, 1, "min", -1);
    const auto high = clip_bound(op, 2, "max", 1);
    const Element raised = low ? maximum(x[0], *low) : x[0];
    return high ? minimum(raised, *high) : raised;
  });
}

void cast_to(OpContext& op, ElementType to) {
  const ElementType from = op.element(0);
  if (from != to || to == ElementType::unknown) {
    return unary(op, to, [&](Math math, Operands x) { return math.cast(x[0], from); });
  }
  unary(op, to, nullptr);
  op.set_movement(0, {});
}

ElementType target_element(const OpContext& op) {
  const int64_t to = op.int_attribute("to");
  if (to <= 0 || to > INT32_MAX) throw CannotRun{fmt::format("{} is not an element type", to)};
  return static_cast<ElementType>(to);
}

void bit_cast(OpContext& op) {
  const ElementType to = target_element(op);
  if (bit_width(op.element(0)) != 0 && bit_width(to) != 0 && bit_width(op.element(0)) != bit_width(to)) {
    throw CannotRun{fmt::format("{} and {} differ in width", to_string(op.element(0)), to_string(to))};
  }
  unary(op, to, nullptr);
}

template <Element (*kFunction)(const Element&)>
void exact_unary(OpContext& op) {
  unary(op, [](Math, Operands x) { return kFunction(x[0]); });
}

template <auto kOperation>
void typed_unary(OpContext& op) {
  unary(op, [](Math math, Operands x) { return (math.*kOperation)(x[0]); });
}

Element rectified(const Element& a) { return maximum(a, Element::integer(0)); }

/// `IsNaN` and `IsInf`. An element that is known is finite.
void is_not_finite(OpContext& op) {
  unary(op, ElementType::boolean, [](Math, Operands x) { return x[0].known() ? Element::integer(0) : x[0]; });
}

void add_unary_ops(OpRegistry& ops) {
  ops.add_all({"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Expm1", "Log",
               "Log1p", "Sin", "Sinh", "Tan", "Tanh", "BitwiseNot"},
              [](OpContext& op) { unary(op, nullptr); });
  ops.add_all({"Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu", "Shrink",
               "Sigmoid", "Softplus", "Softsign", "Swish", "ThresholdedRelu"},
              [](OpContext& op) { unary(op, nullptr); });
  ops.add("Abs", typed_unary<&ElementArithmetic::absolute>);
  ops.add("Neg", typed_unary<&ElementArithmetic::negate>);
  ops.add("Sqrt", typed_unary<&ElementArithmetic::square_root>);
  ops.add("Reciprocal", [](OpContext& op) {
    unary(op, [](Math math, Operands x) { return math.divide(Element::integer(1), x[0]); });
  });
  ops.add("Floor", exact_unary<floor_of>);
  ops.add("Ceil", exact_unary<ceiling_of>);
  ops.add("Round", exact_unary<round_of>);
  ops.add("Sign", exact_unary<sign_of>);
  ops.add("Relu", exact_unary<rectified>);
  ops.add("Not", exact_unary<negation>);
  ops.add_all({"IsNaN", "IsInf"}, is_not_finite);
  ops.add("Clip", clip);
  ops.add("Cast", [](OpContext& op) { cast_to(op, target_element(op)); });
  ops.add("CastLike", [](OpContext& op) { cast_to(op, op.element(1)); });
  ops.add("BitCast", bit_cast);
}

}  // namespace

void add_elementwise_ops(OpRegistry& ops) {
  add_unary_ops(ops);
  ops.add("Add", arithmetic<&ElementArithmetic::add>);
  ops.add("Sub", arithmetic<&ElementArithmetic::subtract>);
  ops.add("Mul", arithmetic<&ElementArithmetic::multiply>);
  ops.add("Div", arithmetic<&ElementArithmetic::divide>);
  ops.add("Mod", modulo);
  ops.add("Pow", [](OpContext& op) {
    binary(op, op.element(0), [](Math math, Operands x) { return math.power(x[0], x[1]); });
  });
  // The spec broadcasts only the slope; ONNX Runtime broadcasts both ways.
  ops.add("PRelu", [](OpContext& op) { binary(op, shared_element(op), nullptr); });
  ops.add_all({"GeGLU", "SwiGLU"}, gated_unit);
  ops.add("Equal", comparison<eq>);
  ops.add("Less", comparison<lt>);
  ops.add("LessOrEqual", comparison<le>);
  ops.add("Greater", comparison<gt>);
  ops.add("GreaterOrEqual", comparison<ge>);
  ops.add("And", logic<conjunction>);
  ops.add("Or", logic<disjunction>);
  ops.add("Xor", logic<exclusion>);
  ops.add("BitwiseAnd", bitwise<std::bit_and<>>);
  ops.add("BitwiseOr", bitwise<std::bit_or<>>);
  ops.add("BitwiseXor", bitwise<std::bit_xor<>>);
  ops.add("BitShift", bit_shift);
  ops.add("Where", where);
  ops.add("Sum", [](OpContext& op) { variadic(op, &ElementArithmetic::add); });
  ops.add("Mean", [](OpContext& op) { variadic(op, nullptr); });
  ops.add("Min", [](OpContext& op) {
    variadic(op, [](Math, const Element& a, const Element& b) { return minimum(a, b); });
  });
  ops.add("Max", [](OpContext& op) {
    variadic(op, [](Math, const Element& a, const Element& b) { return maximum(a, b); });
  });
}

}  // namespace shapewright
