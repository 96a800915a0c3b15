// Element-wise ops with broadcasting, and casts.
#include <cfloat>

#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec::gpu {
namespace {

/// `views[0]` says what the output is like, and the others are the function's operands.
void set_mapped(Lowering& node, Function function, const std::vector<View>& views) {
  node.set_output(
      0, mapped(node.steps, function, views[0].element, views[0].dims(), {views.begin() + 1, views.end()}));
}

/// Whether the node has `count` inputs, and the kernel can compute `function` on them.
bool suits(Lowering& node, Function function, size_t count) {
  const ConcreteContext& op = node.op;
  if (op.input_count() != count || !broadcasts_as_numpy(node)) return false;
  for (size_t index = 0; index < count; ++index) {
    if (!op.has_input(index) || !is_number(op.element(index))) return false;
  }
  return is_number(node.op.results()[0].type.element) &&
         (takes_integers(function) || is_float(op.element(0)));
}

/// An op that is `function` of so many inputs, and then of so many attributes.
TunedKernel pointwise(Function function, size_t inputs, size_t parameters = 0) {
  return [=](Lowering& node) {
    if (!suits(node, function, inputs) || (parameters > 0 && !is_float(node.op.element(0)))) return false;
    set_mapped(node, function, map_operands(node, parameters));
    return true;
  };
}

TunedKernel variadic(Function function) {
  return [=](Lowering& node) {
    const size_t count = node.op.input_count();
    // The CPU rounds a longer sum of halves only once.
    if (!suits(node, function, count) ||
        (count > 2 && function == Function::add && bit_width(node.op.element(0)) < 32))
      return false;
    View result = node.input(0);
    for (size_t index = 1; index < count; ++index)
      result =
          mapped(node.steps, function, result.element, node.op.output_dims(0), {result, node.input(index)});
    node.set_output(0, result);
    return true;
  };
}

bool cast(Lowering& node) {
  if (!is_number(node.op.element(0)) || !is_number(node.op.results()[0].type.element)) return false;
  if (node.op.element(0) == node.op.results()[0].type.element) {
    node.set_output(0, node.input(0));
  } else {
    set_mapped(node, Function::identity, {node.output(0), node.input(0)});
  }
  return true;
}

bool clip(Lowering& node) {
  const ElementType element = node.op.element(0);
  if (!is_number(element)) return false;
  // As in ONNX Runtime, a bound that is left out is the type's last finite value.
  const double last = element == ElementType::float16   ? 65504
                      : element == ElementType::float64 ? DBL_MAX
                                                        : FLT_MAX;
  const auto bound = [&](double real, int64_t integer) {
    return is_float(element) ? node.steps.scalar(ElementType::float64, real)
                             : node.steps.scalar(ElementType::int64, integer);
  };
  const auto views = clip_operands(node, bound(-last, kInt64Min), bound(last, kInt64Max));
  if (!views.empty()) set_mapped(node, Function::clip, views);
  return !views.empty();
}

bool modulo(Lowering& node) {
  return pointwise(is_truncating(node.op) ? Function::remainder : Function::floored_remainder, 2)(node);
}

bool gelu(Lowering& node) {
  return pointwise(uses_tanh(node.op) ? Function::gelu_by_tanh : Function::gelu, 1)(node);
}

using Named = std::pair<std::string_view, Function>;

constexpr auto kUnary = std::to_array<Named>({{"Abs", Function::absolute},
                                              {"Ceil", Function::ceil},
                                              {"Cos", Function::cosine},
                                              {"Erf", Function::erf},
                                              {"Exp", Function::exponential},
                                              {"Floor", Function::floor},
                                              {"HardSwish", Function::hard_swish},
                                              {"IsNaN", Function::is_nan},
                                              {"Log", Function::logarithm},
                                              {"Neg", Function::negate},
                                              {"Not", Function::logical_not},
                                              {"Reciprocal", Function::reciprocal},
                                              {"Relu", Function::relu},
                                              {"Round", Function::round},
                                              {"Sigmoid", Function::sigmoid},
                                              {"Sign", Function::sign},
                                              {"Sin", Function::sine},
                                              {"Softplus", Function::softplus},
                                              {"Sqrt", Function::square_root},
                                              {"Tanh", Function::tanh}});

constexpr auto kBinary = std::to_array<Named>({{"Add", Function::add},
                                               {"And", Function::both},
                                               {"Div", Function::divide},
                                               {"Equal", Function::equal},
                                               {"Greater", Function::greater},
                                               {"GreaterOrEqual", Function::greater_or_equal},
                                               {"Less", Function::less},
                                               {"LessOrEqual", Function::less_or_equal},
                                               {"Mul", Function::multiply},
                                               {"Or", Function::either},
                                               {"Pow", Function::power},
                                               {"PRelu", Function::sloped},
                                               {"Sub", Function::subtract},
                                               {"Xor", Function::one_of}});

}  // namespace

void add_elementwise_ops(TunedKernels& ops) {
  ops.insert({
      {"Cast", cast},
      {"CastLike", cast},
      {"Clip", clip},
      {"Elu", pointwise(Function::elu, 1, 1)},
      {"Gelu", gelu},
      {"HardSigmoid", pointwise(Function::hard_sigmoid, 1, 2)},
      {"LeakyRelu", pointwise(Function::sloped, 1, 1)},
      {"Max", variadic(Function::maximum)},
      {"Min", variadic(Function::minimum)},
      {"Mod", modulo},
      {"Sum", variadic(Function::add)},
      {"Where", pointwise(Function::where, 3)},
  });
  for (const auto& [name, function] : kUnary) ops.emplace(name, pointwise(function, 1));
  for (const auto& [name, function] : kBinary) ops.emplace(name, pointwise(function, 2));
}

}  // namespace shapewright::exec::gpu
