// Element-wise ops on one input.
#include <algorithm>
#include <cfloat>
#include <numbers>

#include "engine/ops/pointwise/activation.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

template <class T, class Result = T, class Function>
Body map_elements(Operands& operands, Function function) {
  const int64_t count = operands.output_count();
  return [=, in = operands.input<T>(0, count), out = operands.output<Result>()](const Buffers& buffers) {
    std::transform(in(buffers), in(buffers) + count, out(buffers), function);
  };
}

Body map_curve(Operands& operands, Curve curve, double alpha = 0, double beta = 0) {
  const auto function = [=](double x) { return curve(x, alpha, beta); };
  if (operands.op.element(0) == ElementType::float32) return map_elements<float>(operands, function);
  return map_elements<double>(operands, function);
}

template <double (*Function)(double)>
Body real(Operands& operands) {
  return map_curve(operands, [](double x, double, double) { return Function(x); });
}

/// For a generic lambda that must be exact on integers too.
template <auto Function>
Body exact(Operands& operands) {
  const ElementType element = operands.op.element(0);
  if (is_float(element)) return map_curve(operands, [](double x, double, double) { return Function(x); });
  if (element == ElementType::uint64)
    return map_elements<uint64_t, uint64_t, uint64_t (*)(uint64_t)>(operands, Function);
  return map_elements<int64_t, int64_t, int64_t (*)(int64_t)>(operands, Function);
}

constexpr auto kAbs = [](auto x) { return magnitude(x); };
constexpr auto kNegate = []<class T>(T x) { return multiply(x, static_cast<T>(-1)); };
constexpr auto kRelu = []<class T>(T x) { return maximum<T>(x, 0); };
constexpr auto kSign = []<class T>(T x) -> T {
  return x > 0 ? 1 : x == 0 || std::isnan(x) ? x : static_cast<T>(-1);
};

double reciprocal(double x) { return 1 / x; }
double mish(double x) { return x * std::tanh(softplus(x)); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double gelu_by_erf(double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }
double gelu_by_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Body gelu(Operands& operands) {
  return operands.choice("approximate", {"none", "tanh"}) == 1 ? real<gelu_by_tanh>(operands)
                                                               : real<gelu_by_erf>(operands);
}

/// `curve` of the first input, times the second.
Body gate(Operands& operands, Curve curve, double alpha = 0) {
  const int64_t count = operands.output_count();
  return [=, gates = operands.input<double>(0, count), values = operands.input<double>(1, count),
          out = operands.output<double>()](const Buffers& buffers) {
    std::transform(gates(buffers), gates(buffers) + count, values(buffers), out(buffers),
                   [&](double x, double value) { return curve(x, alpha, 0) * value; });
  };
}

Body gelu_gate(Operands& operands) {
  if (operands.choice("approximate", {"none", "tanh"}) == 1)
    return gate(operands, [](double x, double, double) { return gelu_by_tanh(x); });
  return gate(operands, [](double x, double, double) { return gelu_by_erf(x); });
}

Body swish_gate(Operands& operands) {
  return gate(operands, find_activation("Swish").curve, operands.op.float_attribute("alpha", 1));
}

Body activate(Operands& operands) {
  const auto attribute = [&](std::string_view name, float fallback) {
    return name.empty() ? fallback : operands.op.float_attribute(name, fallback);
  };
  const Activation found = find_activation(operands.op.node().op);
  return map_curve(operands, found.curve, attribute(found.alpha_name, found.alpha),
                   attribute(found.beta_name, found.beta));
}

Body is_nan(Operands& operands) {
  return map_elements<double, Flag>(operands, [](double x) { return std::isnan(x); });
}

Body is_inf(Operands& operands) {
  const bool negative = operands.op.int_attribute("detect_negative", 1) != 0;
  const bool positive = operands.op.int_attribute("detect_positive", 1) != 0;
  return map_elements<double, Flag>(operands,
                                    [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

Body logical_not(Operands& operands) {
  return map_elements<Flag>(operands, [](Flag x) { return x == 0; });
}

Body bitwise_not(Operands& operands) {
  return map_elements<int64_t, int64_t, int64_t (*)(int64_t)>(operands, [](int64_t x) { return ~x; });
}

constexpr double kLargestHalf = 65504;

/// As in ONNX Runtime, a bound that is left out is the type's last finite value, which clips an infinity.
template <class T>
Body clip_in(Operands& operands) {
  const ConcreteContext& op = operands.op;
  const bool half = op.element(0) == ElementType::float16;
  T lowest = half ? from_real<T>(-kLargestHalf) : std::numeric_limits<T>::lowest();
  T highest = half ? from_real<T>(kLargestHalf) : std::numeric_limits<T>::max();
  if (op.opset() < 11) {
    lowest = from_real<T>(op.float_attribute("min", -FLT_MAX));
    highest = from_real<T>(op.float_attribute("max", FLT_MAX));
  }
  const int64_t count = operands.output_count();
  return [=, in = operands.input<T>(0, count), low = operands.optional_input<T>(1, 1),
          high = operands.optional_input<T>(2, 1), out = operands.output<T>()](const Buffers& buffers) {
    const T from = low ? *low(buffers) : lowest;
    const T to = high ? *high(buffers) : highest;
    std::transform(in(buffers), in(buffers) + count, out(buffers),
                   [=](T x) { return std::min(std::max(x, from), to); });
  };
}

Body clip(Operands& operands) {
  const ElementType element = operands.op.element(0);
  if (is_float(element) && element != ElementType::float64) return clip_in<float>(operands);
  return by_wide_type(element, [&]<class T>(T) { return clip_in<T>(operands); });
}

}  // namespace

void add_unary_kernels(KernelTable& kernels) {
  kernels.add("Abs", exact<kAbs>);
  kernels.add("Neg", exact<kNegate>);
  kernels.add("Relu", exact<kRelu>);
  kernels.add("Sign", exact<kSign>);
  kernels.add("Floor", real<std::floor>);
  kernels.add("Ceil", real<std::ceil>);
  kernels.add("Round", real<std::nearbyint>);
  kernels.add("Reciprocal", real<reciprocal>);
  kernels.add("Sqrt", real<std::sqrt>);
  kernels.add("Exp", real<std::exp>);
  kernels.add("Expm1", real<std::expm1>);
  kernels.add("Log", real<std::log>);
  kernels.add("Log1p", real<std::log1p>);
  kernels.add("Erf", real<std::erf>);
  kernels.add("Sin", real<std::sin>);
  kernels.add("Cos", real<std::cos>);
  kernels.add("Tan", real<std::tan>);
  kernels.add("Asin", real<std::asin>);
  kernels.add("Acos", real<std::acos>);
  kernels.add("Atan", real<std::atan>);
  kernels.add("Sinh", real<std::sinh>);
  kernels.add("Cosh", real<std::cosh>);
  kernels.add("Asinh", real<std::asinh>);
  kernels.add("Acosh", real<std::acosh>);
  kernels.add("Atanh", real<std::atanh>);
  kernels.add("Mish", real<mish>);
  kernels.add("HardSwish", real<hard_swish>);
  kernels.add("Gelu", gelu);
  kernels.add("GeGLU", gelu_gate);
  kernels.add("SwiGLU", swish_gate);
  for (const char* op : {"Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Shrink", "Sigmoid", "Softplus",
                         "Softsign", "Swish", "Tanh", "ThresholdedRelu"}) {
    kernels.add(op, activate);
  }
  kernels.add("IsNaN", is_nan);
  kernels.add("IsInf", is_inf);
  kernels.add("Not", logical_not);
  kernels.add("BitwiseNot", bitwise_not);
  kernels.add("Clip", clip);
}

}  // namespace shapewright::eval
