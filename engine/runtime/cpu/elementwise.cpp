// Pointwise ops with broadcasting, as links of chains.
#include <cfloat>

#include "engine/ir/error.h"
#include "engine/ops/pointwise/activation.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/panels.h"
#include "engine/runtime/cpu/program.h"

namespace shapewright::exec {
namespace {

/// The op's function of its inputs, all of which are there.
using Formula = std::function<std::optional<View>(Lowering&, std::vector<View>)>;

ElementType result_element(const Lowering& node) { return node.op.results()[0].type.element; }

/// An op of so many inputs, or of any number for 0, each of which is a narrow float or a truth.
TunedKernel pointwise(size_t count, const Formula& formula) {
  return [=](Lowering& node) {
    const ConcreteContext& op = node.op;
    if ((count != 0 && op.input_count() != count) || !broadcasts_as_numpy(node)) return false;
    std::vector<View> inputs;
    for (size_t index = 0; index < op.input_count(); ++index) {
      if (!op.has_input(index) ||
          (!is_narrow_float(op.element(index)) && op.element(index) != ElementType::boolean))
        return false;
    }
    inputs.reserve(op.input_count());
    for (size_t index = 0; index < op.input_count(); ++index) inputs.push_back(node.input(index));
    const std::optional<View> result = formula(node, std::move(inputs));
    return result && set_result(node, *result);
  };
}

/// An op that is `map` of its inputs and then of so many attributes.
TunedKernel mapped(Map map, size_t parameters = 0) {
  return pointwise(arity(map) - parameters, [=](Lowering& node, std::vector<View> views) {
    if (parameters > 0) views.push_back(node.steps.scalar(eval::activation_of(node.op).alpha));
    if (parameters > 1) views.push_back(node.steps.scalar(eval::activation_of(node.op).beta));
    return add_map(node.steps, map, std::move(views), result_element(node));
  });
}

/// `map` of the inputs in the other order.
TunedKernel mirrored(Map map) {
  return pointwise(2, [=](Lowering& node, const std::vector<View>& views) {
    return add_map(node.steps, map, {views[1], views[0]}, result_element(node));
  });
}

TunedKernel variadic(Map map) {
  return pointwise(0, [=](Lowering& node, const std::vector<View>& views) {
    View result = views[0];
    for (const View& next : std::span(views).subspan(1)) result = add_map(node.steps, map, {result, next});
    return result;
  });
}

/// `map` of the inputs, with `number` among them at `place`.
TunedKernel with_number(Map map, size_t place, float number) {
  return pointwise(arity(map) - 1, [=](Lowering& node, std::vector<View> views) {
    views.insert(views.begin() + place, node.steps.scalar(number));
    return add_map(node.steps, map, std::move(views), result_element(node));
  });
}

/// Of int32, as the bias of an integer product is. It wraps.
bool add_integers(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  const Dims dims = node.op.output_dims(0);
  std::vector<View> views{node.input(0), node.input(1)};
  const AxisOrder order = steps.link_order(dims, views);
  views.insert(views.begin(), steps.temporary(ElementType::int32, dims, order));
  std::vector<Layout> layouts;
  layouts.reserve(views.size());
  for (const View& view : views) layouts.push_back(view.layout.broadcast(dims).permuted(order));
  steps.add(views, [panels = Panels(merge_loops(layouts), 16), &threads = steps.threads()](Operands at) {
    panels.for_each(threads, [&](const Offsets& offsets, const Panel& panel) {
      const auto [rows, columns] = panel;
      for (int64_t row = 0; row < rows.count; ++row) {
        const auto line = [&, down = rows.strides](size_t index) {
          return reinterpret_cast<uint32_t*>(at[index]) + offsets[index] + row * down[index];
        };
        uint32_t* sums = line(0);
        const uint32_t* left = line(1);
        const uint32_t* right = line(2);
        for (int64_t column = 0; column < columns.count; ++column)
          sums[column] = left[column * columns.strides[1]] + right[column * columns.strides[2]];
      }
    });
  });
  return set_result(node, views[0]);
}

bool add(Lowering& node) {
  const OpContext& op = node.op;
  const bool is_int32 = op.element(0) == ElementType::int32 && op.element(1) == ElementType::int32;
  return is_int32 && broadcasts_as_numpy(node) ? add_integers(node) : mapped(Map::add)(node);
}

bool power(Lowering& node) {
  const Tensor* exponent = node.known(1);
  if (!is_narrow_float(node.op.element(0)) || !exponent || exponent->size() != 1) return false;
  if (!is_readable(exponent->element) || (exponent->real(0) != 2 && exponent->real(0) != 3)) return false;
  const View x = node.input(0);
  return set_result(node, exponent->real(0) == 2 ? add_map(node.steps, Map::multiply, {x, x})
                                                 : add_map(node.steps, Map::cube, {x}));
}

bool gelu(Lowering& node) { return mapped(uses_tanh(node.op) ? Map::gelu_by_tanh : Map::gelu)(node); }

TunedKernel biased(Map map) {
  return [=](Lowering& node) {
    if (!node.has_tuned_floats() || node.input_dims(0).empty()) return false;
    View x = node.input(0);
    if (const auto bias = optional_input(node, 1, {x.dims().back()}))
      x = add_map(node.steps, Map::add, {x, *bias});
    return set_result(node, add_map(node.steps, map, {x}));
  };
}

/// `x * sigmoid(alpha * x)`
TunedKernel swish(float usual_alpha) {
  return pointwise(1, [=](Lowering& node, const std::vector<View>& x) {
    SegmentBuilder& steps = node.steps;
    const View scaled =
        add_map(steps, Map::multiply, {x[0], steps.scalar(node.op.float_attribute("alpha", usual_alpha))});
    return add_map(steps, Map::multiply, {x[0], add_map(steps, Map::sigmoid, {scaled})});
  });
}

bool clip(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  // As in ONNX Runtime, a bound that is left out is the type's last finite value.
  const float last = node.op.element(0) == ElementType::float16 ? 65504 : FLT_MAX;
  const auto views = clip_operands(node, node.steps.scalar(-last), node.steps.scalar(last));
  return !views.empty() && set_result(node, add_map(node.steps, Map::clip, {views.begin() + 1, views.end()}));
}

bool cast(Lowering& node) {
  const ElementType from = node.op.element(0);
  const ElementType to = result_element(node);
  if (from == to) return set_result(node, node.input(0));
  // A wide integer would be rounded twice on its way to 16 bits.
  if (!is_mappable(from) || !is_narrow_float(to) ||
      (is_integer(from) && bit_width(from) > 8 && to != ElementType::float32))
    return false;
  SegmentBuilder& steps = node.steps;
  const View x = node.input(0);
  return set_result(node, from == ElementType::boolean
                              ? add_map(steps, Map::where, {x, steps.scalar(1), steps.scalar(0)})
                              : x);
}

bool batch_normalization(Lowering& node) {
  OpContext& op = node.op;
  const Dims& dims = node.input_dims(0);
  if (!node.has_tuned_floats() || op.opset() < 9 || op.output_count() != 1 || op.input_count() != 5 ||
      dims.size() < 2 || op.int_attribute("training_mode", 0) != 0) {
    return false;
  }
  const auto statistic = [&](bool is_shift) {
    const View numbers = node.prepared(
        is_shift ? "shift" : "factor", {node.operand(1), node.operand(2), node.operand(3), node.operand(4)},
        [&](SegmentBuilder& steps, std::span<const View> given) {
          const View variance = add_map(steps, Map::add, {given[3], steps.scalar(normalization_epsilon(op))});
          const View factor =
              add_map(steps, Map::divide, {given[0], add_map(steps, Map::square_root, {variance})});
          return is_shift ? add_map(steps, Map::subtract,
                                    {given[1], add_map(steps, Map::multiply, {given[2], factor})})
                          : factor;
        });
    return along_axis(node.steps, numbers, dims, 1);
  };
  return set_result(
      node, add_map(node.steps, Map::multiply_add, {node.input(0), statistic(false), statistic(true)}));
}

}  // namespace

View add_fused_activation(Lowering& node, const View& x, const std::vector<float>& parameters) {
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, Map>>({{"", Map::identity},
                                                                           {"Clip", Map::clip},
                                                                           {"Elu", Map::elu},
                                                                           {"HardSigmoid", Map::hard_sigmoid},
                                                                           {"HardSwish", Map::hard_swish},
                                                                           {"LeakyRelu", Map::leaky_relu},
                                                                           {"Relu", Map::relu},
                                                                           {"Sigmoid", Map::sigmoid},
                                                                           {"Tanh", Map::tanh}});
  const std::string name = node.op.string_attribute("activation", "");
  for (const auto& [known, map] : kNamed) {
    if (known != name || parameters.size() < arity(map) - 1) continue;
    std::vector<View> views{x};
    for (const float parameter : std::span(parameters).first(arity(map) - 1))
      views.push_back(node.steps.scalar(parameter));
    return add_map(node.steps, map, std::move(views));
  }
  throw CannotRun{"it has no kernel for activation '" + printable(name) + "' with these parameters"};
}

std::vector<View> map_operands(Lowering& node, size_t parameters) {
  std::vector<View> views{node.output(0)};
  for (size_t index = 0; index < node.op.input_count(); ++index) views.push_back(node.input(index));
  if (parameters > 0) views.push_back(node.steps.scalar(eval::activation_of(node.op).alpha));
  if (parameters > 1) views.push_back(node.steps.scalar(eval::activation_of(node.op).beta));
  return views;
}

std::vector<View> clip_operands(Lowering& node, View low, View high) {
  if (node.op.opset() < 11) return {};
  for (const auto& [index, bound] : {std::pair(1, &low), std::pair(2, &high)}) {
    if (!node.op.has_input(index)) continue;
    *bound = node.input(index);
    if (bound->size() != 1 || bound->element != node.op.element(0)) return {};
    bound->layout = bound->layout.axes(0, 0);
  }
  return {node.output(0), node.input(0), std::move(low), std::move(high)};
}

void add_elementwise_kernels(TunedKernels& kernels) {
  kernels.insert({
      {"Abs", mapped(Map::absolute)},
      {"Add", add},
      {"And", with_number(Map::where, 2, 0)},
      {"BatchNormalization", batch_normalization},
      {"Cast", cast},
      {"CastLike", cast},
      {"Ceil", mapped(Map::ceiling)},
      {"Clip", clip},
      {"Cos", mapped(Map::cosine)},
      {"Div", mapped(Map::divide)},
      {"Elu", mapped(Map::elu, 1)},
      {"Equal", mapped(Map::equal)},
      {"Erf", mapped(Map::erf)},
      {"Exp", mapped(Map::exponential)},
      {"Floor", mapped(Map::floor)},
      {"Gelu", gelu},
      {"Greater", mirrored(Map::less)},
      {"GreaterOrEqual", mirrored(Map::less_or_equal)},
      {"HardSigmoid", mapped(Map::hard_sigmoid, 2)},
      {"HardSwish", mapped(Map::hard_swish)},
      {"LeakyRelu", mapped(Map::leaky_relu, 1)},
      {"Less", mapped(Map::less)},
      {"LessOrEqual", mapped(Map::less_or_equal)},
      {"Log", mapped(Map::logarithm)},
      {"Max", variadic(Map::maximum)},
      {"Min", variadic(Map::minimum)},
      {"Mul", mapped(Map::multiply)},
      {"Neg", mapped(Map::negate)},
      {"Not", with_number(Map::equal, 1, 0)},
      {"Or", with_number(Map::where, 1, 1)},
      {"PRelu", mapped(Map::leaky_relu)},
      {"Pow", power},
      {"Reciprocal", with_number(Map::divide, 0, 1)},
      {"Relu", mapped(Map::relu)},
      {"Round", mapped(Map::round)},
      {"Sigmoid", mapped(Map::sigmoid)},
      {"Sin", mapped(Map::sine)},
      {"Sqrt", mapped(Map::square_root)},
      {"Sub", mapped(Map::subtract)},
      {"Sum", variadic(Map::add)},
      {"Swish", swish(1)},
      {"Tanh", mapped(Map::tanh)},
      {"Where", mapped(Map::where)},
      {"com.microsoft.BiasGelu", biased(Map::gelu)},
      {"com.microsoft.FastGelu", biased(Map::gelu_by_tanh)},
      {"com.microsoft.Gelu", mapped(Map::gelu)},
      {"com.microsoft.QuickGelu", swish(1.702F)},
  });
}

}  // namespace shapewright::exec
