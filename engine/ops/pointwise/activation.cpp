#include "engine/ops/pointwise/activation.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numbers>

#include "engine/ir/error.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/pointwise/pointwise.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

double scaled_elu(double x, double alpha, double gamma) {
  return gamma * (x >= 0 ? x : alpha * std::expm1(x));
}
double celu(double x, double alpha, double /*beta*/) {
  return maximum(x, 0.0) + minimum(alpha * std::expm1(x / alpha), 0.0);
}
double hard_sigmoid(double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }
double shrink(double x, double lambda, double bias) {
  return x < -lambda ? x + bias : x > lambda ? x - bias : 0;
}
double scaled_tanh(double x, double alpha, double beta) { return alpha * std::tanh(beta * x); }

constexpr auto kActivations = std::to_array<Activation>({
    {"Relu", [](double x, double, double) { return maximum(x, 0.0); }},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }},
    {"Sigmoid", [](double x, double, double) { return sigmoid(x); }},
    {"Softplus", [](double x, double, double) { return softplus(x); }},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"LeakyRelu", [](double x, double alpha, double) { return x >= 0 ? x : alpha * x; }, "alpha", 0.01F},
    {"ThresholdedRelu", [](double x, double alpha, double) { return x > alpha ? x : 0; }, "alpha", 1},
    {"Swish", [](double x, double alpha, double) { return x * sigmoid(alpha * x); }, "alpha", 1},
    {"Affine", [](double x, double alpha, double beta) { return alpha * x + beta; }, "alpha", 1, "beta", 0},
    {"Celu", celu, "alpha", 1},
    {"Elu", scaled_elu, "alpha", 1, "", 1},
    {"Selu", scaled_elu, "alpha", 1.67326319217681884765625F, "gamma", 1.05070102214813232421875F},
    {"HardSigmoid", hard_sigmoid, "alpha", 0.2F, "beta", 0.5F},
    {"ScaledTanh", scaled_tanh, "alpha", 1, "beta", 1},
    {"Shrink", shrink, "lambd", 0.5F, "bias", 0},
});

Body activate(Operands& operands) {
  const Activation found = activation_of(operands.op);
  return map_curve(operands, found.curve, found.alpha, found.beta);
}

double mish(double x) { return x * std::tanh(softplus(x)); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double gelu_by_erf(double x, double /*alpha*/, double /*beta*/) {
  return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
}
double gelu_by_tanh(double x, double /*alpha*/, double /*beta*/) {
  return x / 2 * (1 + std::tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Curve gelu_curve(const OpContext& op) { return uses_tanh(op) ? gelu_by_tanh : gelu_by_erf; }
Body gelu(Operands& operands) { return map_curve(operands, gelu_curve(operands.op)); }

Body quick_gelu(Operands& operands) {
  return map_curve(operands, find_activation("Swish").curve, operands.op.float_attribute("alpha", 1.702F));
}

void biased_gelu(OpContext& op) {
  like_first_input(op);
  if (op.has_input(1) && op.has_shape(0)) require_shape(op, 1, {op.shape(0, 1, SIZE_MAX).back()});
}

/// One half of the last axis gates the other.
void split_gelu(OpContext& op) {
  Shape shape = shape_of_rank(op, 0, 3);
  shape[2] = floor_div(shape[2], 2);
  op.set_tensor(0, op.element(0), shape);
}

/// An activation of the first input, times the second. They do not broadcast.
void gated_unit(OpContext& op) {
  op.set_element(0, shared_element(op));
  op.set_shape(0, op.shape(0));
  expect_shape(op, 1, op.shape(0));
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

Body gelu_gate(Operands& operands) { return gate(operands, gelu_curve(operands.op)); }

Body swish_gate(Operands& operands) {
  return gate(operands, find_activation("Swish").curve, operands.op.float_attribute("alpha", 1));
}

}  // namespace

Activation eval::find_activation(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, same_letter)) return activation;
  }
  throw CannotRun{"activation '" + printable(name) + "' is not known"};
}

Activation eval::activation_of(const OpContext& op) {
  Activation found = find_activation(op.node().op);
  if (!found.alpha_name.empty()) found.alpha = op.float_attribute(found.alpha_name, found.alpha);
  if (!found.beta_name.empty()) found.beta = op.float_attribute(found.beta_name, found.beta);
  return found;
}

bool uses_tanh(const OpContext& op) { return choice_attribute(op, "approximate", {"none", "tanh"}) == 1; }

OpList activation_ops() {
  static constexpr Op kOps[] = {
      {"Celu", same_type, activate, Trait::pointwise},
      {"Elu", same_type, activate, Trait::pointwise},
      {"HardSigmoid", same_type, activate, Trait::pointwise},
      {"LeakyRelu", same_type, activate, Trait::pointwise},
      {"Selu", same_type, activate, Trait::pointwise},
      {"Shrink", same_type, activate, Trait::pointwise},
      {"Sigmoid", same_type, activate, Trait::pointwise},
      {"Softplus", same_type, activate, Trait::pointwise},
      {"Softsign", same_type, activate, Trait::pointwise},
      {"Swish", same_type, activate, Trait::pointwise},
      {"Tanh", same_type, activate, Trait::pointwise},
      {"ThresholdedRelu", same_type, activate, Trait::pointwise},
      {"Mish", same_type, real<mish>, Trait::pointwise},
      {"HardSwish", same_type, real<hard_swish>, Trait::pointwise},
      {"Gelu", same_type, gelu, Trait::pointwise},
      {"GeGLU", gated_unit, gelu_gate, Trait::pointwise},
      {"SwiGLU", gated_unit, swish_gate, Trait::pointwise},
      // ONNX dropped these two at opset 10. ONNX Runtime still has them.
      {"Affine", same_type, activate, Trait::pointwise},
      {"ScaledTanh", same_type, activate, Trait::pointwise},
      {"com.microsoft.Gelu", same_type, gelu, Trait::pointwise},
      {"com.microsoft.QuickGelu", same_type, quick_gelu, Trait::pointwise},
      {"com.microsoft.BiasGelu", biased_gelu},
      {"com.microsoft.FastGelu", biased_gelu},
      {"com.microsoft.BiasSplitGelu", split_gelu},
  };
  return kOps;
}

}  // namespace shapewright
