#include "engine/ops/pointwise/activation.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ir/error.h"
#include "engine/ops/context.h"

namespace shapewright::eval {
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

constexpr std::array<Activation, 15> kActivations{{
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
}};

}  // namespace

Activation find_activation(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(activation.name, name, same_letter)) return activation;
  }
  throw CannotRun{"activation '" + printable(name) + "' is not known"};
}

}  // namespace shapewright::eval
