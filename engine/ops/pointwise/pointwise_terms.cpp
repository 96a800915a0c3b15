// The terms of pointwise ops. The prover knows what the function of an op's name means for each type.
#include <algorithm>
#include <numbers>

#include "engine/ops/op.h"
#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

using Elements = std::vector<ElementTerm>;

bool is_numeric(ElementType type) { return is_float(type) || is_integer(type); }
bool is_signed(ElementType type) { return is_float(type) || is_signed_integer(type); }
bool is_boolean(ElementType type) { return type == ElementType::boolean; }

void map(TermContext& op, Expr type, const std::vector<TensorRef>& operands,
         const std::function<ElementTerm(Elements)>& function) {
  Shape shape;
  for (const TensorRef& operand : operands) shape = broadcast(op, shape, operand->shape);
  // The result's shape in each operand's own terms, so that an axis of the same length is read plainly.
  std::vector<Shape> wholes(operands.size(), shape);
  for (size_t at = 0; at < operands.size(); ++at) {
    for (size_t back = 1; back <= operands[at]->shape.size(); ++back) {
      const Expr extent = operands[at]->shape.end()[-back];
      if (op.proves(eq(extent, shape.end()[-back]))) wholes[at].end()[-back] = extent;
    }
  }
  op.set_result(type, shape, [=](const Index& index) {
    Elements elements;
    for (size_t at = 0; at < operands.size(); ++at)
      elements.push_back(read_broadcast(operands[at], wholes[at], index));
    return function(std::move(elements));
  });
}

template <size_t kOperands, bool (*kTakes)(ElementType)>
void named(TermContext& op) {
  const Expr type = op.common_type(kTakes);
  std::vector<TensorRef> operands(kOperands);
  for (size_t index = 0; index < kOperands; ++index) operands[index] = op.input(index, type);
  map(op, type, operands, [name = op.op_name()](Elements all) { return terms::apply(name, std::move(all)); });
}

void power(TermContext& op) {
  const Expr type = op.common_type(is_float);
  const TensorRef base = op.input(0, type);
  const TensorRef exponent = op.input(1, type);
  const std::optional<double> number = exponent->number;
  map(op, type, {base, exponent}, [=, is_over_reals = op.is_over_reals()](const Elements& x) {
    if (number == 1) return x[0];
    if (number == 2) return x[0] * x[0];
    return number == 3 && is_over_reals ? x[0] * x[0] * x[0] : apply("Pow", {x[0], x[1]});
  });
}

/// An op of one float operand.
void curve(TermContext& op, const std::function<ElementTerm(const ElementTerm&)>& function) {
  const TensorRef input = op.input(0, op.common_type(is_float));
  map(op, input->type, {input}, [=](const Elements& x) { return function(x[0]); });
}

void reciprocal(TermContext& op) {
  curve(op, [](const ElementTerm& x) { return constant(1) / x; });
}

void clip(TermContext& op) {
  const Expr type = op.input(0)->type;
  const TensorRef low = op.real("min", type, std::nullopt);
  const TensorRef high = op.real("max", type, std::nullopt);
  curve(op, [=](const ElementTerm& x) {
    const ElementTerm raised = low ? apply("Max", {x, read(low, {})}) : x;
    return high ? apply("Min", {raised, read(high, {})}) : raised;
  });
}

ElementTerm within_unit(ElementTerm x) {
  return apply("Max", {constant(0), apply("Min", {constant(1), std::move(x)})});
}

void hard_sigmoid(TermContext& op) {
  const Expr type = op.input(0)->type;
  const TensorRef alpha = op.real("alpha", type, 0.2F);
  const TensorRef beta = op.real("beta", type, 0.5);
  curve(op, [=](const ElementTerm& x) { return within_unit(read(alpha, {}) * x + read(beta, {})); });
}

void gelu(TermContext& op) {
  const bool uses_tanh = op.word("approximate", {"none", "tanh"}) == "tanh";
  curve(op, [=](const ElementTerm& x) {
    const ElementTerm slope = apply("Sqrt", {constant(2) / constant(std::numbers::pi)});
    const ElementTerm step = uses_tanh ? apply("Tanh", {slope * (x + constant(0.044715) * x * x * x)})
                                       : apply("Erf", {x / apply("Sqrt", {constant(2)})});
    return constant(0.5) * x * (constant(1) + step);
  });
}

void cast_to(TermContext& op, const TensorRef& input, Expr type) {
  // These concern only floats of 8 bits, of which no proof speaks.
  op.take("saturate");
  op.take("round_mode");
  map(op, type, {input}, [=](Elements x) { return terms::apply("Cast", std::move(x), type); });
}

void cast(TermContext& op) {
  const TensorRef input = op.input(0);
  cast_to(op, input, op.type("to"));
}

void cast_like(TermContext& op) {
  const TensorRef input = op.input(0);
  cast_to(op, input, op.input(1)->type);
}

void dropout(TermContext& op) {
  op.take("seed");
  op.take("ratio");
  op.only_default("training_mode", Expr(0));
  curve(op, [](const ElementTerm& x) { return x; });
}

void any_function(TermContext& op) {
  std::vector<TensorRef> operands{op.input(0)};
  while (op.has_input(operands.size())) operands.push_back(op.input(operands.size()));
  const Expr type = op.own_type();
  map(op, type, operands,
      [=, name = op.own_function()](Elements all) { return terms::apply(name, std::move(all), type); });
}

/// Its slope broadcasts to its input, and not the other way.
void sloped(TermContext& op) {
  const TensorRef input = op.input(0, op.common_type());
  const TensorRef slope = op.input(1, input->type);
  op.limit(fits(slope->shape, input->shape));
  map(op, input->type, {input, slope}, [](Elements all) { return terms::apply("PRelu", std::move(all)); });
}

}  // namespace

size_t pointwise_operands(const Node& node, int64_t opset) {
  static constexpr std::array<std::string_view, 22> kBroadcasting{
      "Add",        "And",         "BitShift", "BitwiseAnd", "BitwiseOr",
      "BitwiseXor", "Div",         "Equal",    "Greater",    "GreaterOrEqual",
      "Less",       "LessOrEqual", "Max",      "Mean",       "Min",
      "Mod",        "Mul",         "Or",       "Sub",        "Sum",
      "Where",      "Xor"};
  if (!has_trait(node, Trait::pointwise) || !node.input(0)) return 0;
  if (node.inputs.size() == 1 || node.is("Clip")) return 1;
  if (opset < 8) return 0;
  // ONNX Runtime rounds a power in another way where the exponent is a scalar, so that one stays as it is.
  if (node.is("Pow")) return node.input(1) && node.inputs[1]->type.shape == Shape{} ? 1 : 0;
  return node.domain.empty() && std::ranges::count(kBroadcasting, node.op) > 0 ? node.inputs.size() : 0;
}

std::span<const OpTerm> pointwise_terms() {
  using enum OpTerm::Meaning;
  using enum OpTerm::Form;
  static constexpr OpTerm kTerms[] = {
      {"Add", named<2, is_numeric>, bits, commutative, 7},
      {"Sub", named<2, is_numeric>, bits, broadcasting, 7},
      {"Mul", named<2, is_numeric>, bits, commutative, 7},
      {"Div", named<2, is_numeric>, bits, broadcasting, 7},
      {"Pow", power, bits, broadcasting, 7},
      {"Min", named<2, is_numeric>, bits, broadcasting, 8},
      {"Max", named<2, is_numeric>, bits, broadcasting, 8},
      {"And", named<2, is_boolean>, bits, commutative, 7},
      {"Or", named<2, is_boolean>, bits, commutative, 7},
      {"Not", named<1, is_boolean>, bits},
      {"Neg", named<1, is_signed>, bits, plain, 6},
      {"Abs", named<1, is_numeric>, bits, plain, 6},
      {"Relu", named<1, is_signed>, bits, plain, 6},
      {"Floor", named<1, is_float>, bits, plain, 6},
      {"Ceil", named<1, is_float>, bits, plain, 6},
      {"Round", named<1, is_float>, bits},
      {"Sqrt", named<1, is_float>, bits, plain, 6},
      {"Erf", named<1, is_float>, bits},
      {"Exp", named<1, is_float>, bits, plain, 6},
      {"Log", named<1, is_float>, bits, plain, 6},
      {"Tanh", named<1, is_float>, bits, plain, 6},
      {"Sigmoid", named<1, is_float>, bits, plain, 6},
      {"Reciprocal", reciprocal, reals, plain, 6},
      {"Clip", clip, reals, plain, 6, {{{"min", 1, 11}, {"max", 2, 11}}}},
      {"HardSigmoid", hard_sigmoid, reals, plain, 6},
      {"Gelu", gelu, reals, plain, 20},
      {"Cast", cast, bits, plain, 6},
      {"CastLike", cast_like, bits},
      {"Dropout", dropout, any_type, spare_outputs, 7, {{{"ratio", 1, 12}, {"training_mode", 2, 12}}}},
      {"PRelu", sloped, any_type, plain, 7},
      // A function with its operands in another order is a function too.
      {kPointwise, any_function, any_type, commutative, 6},
  };
  return kTerms;
}

}  // namespace shapewright::terms
