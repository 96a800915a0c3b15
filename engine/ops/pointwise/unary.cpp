// The functions of one number, and the tests for NaN and infinity. Activations have a file of their own.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/pointwise/pointwise.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

template <Element (*kFunction)(const Element&)>
void exact_unary(OpContext& op) {
  unary(op, op.element(0), [](Math, Elements x) { return kFunction(x[0]); });
}

template <auto kOperation>
void typed_unary(OpContext& op) {
  unary(op, op.element(0), [](Math math, Elements x) { return (math.*kOperation)(x[0]); });
}

Element rectified(const Element& a) { return maximum(a, Element::integer(0)); }

void reciprocal(OpContext& op) {
  unary(op, op.element(0), [](Math math, Elements x) { return math.divide(Element::integer(1), x[0]); });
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

double inverse(double x) { return 1 / x; }

/// `IsNaN` and `IsInf`. An element that is known is finite.
void is_not_finite(OpContext& op) {
  unary(op, ElementType::boolean, [](Math, Elements x) { return x[0].known() ? Element::integer(0) : x[0]; });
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
  for (size_t index = 1; index < op.input_count(); ++index) {
    if (op.has_input(index) && op.has_shape(index))
      op.require(eq(product(op.shape(index)), 1), "a bound is no scalar");
  }
  unary(op, shared_element(op), [&](Math, Elements x) {
    const auto low = clip_bound(op, 1, "min", -1);
    const auto high = clip_bound(op, 2, "max", 1);
    const Element raised = low ? maximum(x[0], *low) : x[0];
    return high ? minimum(raised, *high) : raised;
  });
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

Body clip_kernel(Operands& operands) {
  const ElementType element = operands.op.element(0);
  if (is_float(element) && element != ElementType::float64) return clip_in<float>(operands);
  return by_wide_type(element, [&]<class T>(T) { return clip_in<T>(operands); });
}

}  // namespace

OpList unary_ops() {
  static constexpr Op kOps[] = {
      {"Abs", typed_unary<&ElementArithmetic::absolute>, exact<kAbs>, Trait::pointwise | Trait::exact},
      {"Neg", typed_unary<&ElementArithmetic::negate>, exact<kNegate>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Relu", exact_unary<rectified>, exact<kRelu>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Sign", exact_unary<sign_of>, exact<kSign>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Floor", exact_unary<floor_of>, real<std::floor>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Ceil", exact_unary<ceiling_of>, real<std::ceil>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Round", exact_unary<round_of>, real<std::nearbyint>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Clip", clip, clip_kernel, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Sqrt", typed_unary<&ElementArithmetic::square_root>, real<std::sqrt>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Reciprocal", reciprocal, real<inverse>, Trait::pointwise},
      {"Exp", same_type, real<std::exp>, Trait::pointwise},
      {"Expm1", same_type, real<std::expm1>, Trait::pointwise},
      {"Log", same_type, real<std::log>, Trait::pointwise},
      {"Log1p", same_type, real<std::log1p>, Trait::pointwise},
      {"Erf", same_type, real<std::erf>, Trait::pointwise},
      {"Sin", same_type, real<std::sin>, Trait::pointwise},
      {"Cos", same_type, real<std::cos>, Trait::pointwise},
      {"Tan", same_type, real<std::tan>, Trait::pointwise},
      {"Asin", same_type, real<std::asin>, Trait::pointwise},
      {"Acos", same_type, real<std::acos>, Trait::pointwise},
      {"Atan", same_type, real<std::atan>, Trait::pointwise},
      {"Sinh", same_type, real<std::sinh>, Trait::pointwise},
      {"Cosh", same_type, real<std::cosh>, Trait::pointwise},
      {"Asinh", same_type, real<std::asinh>, Trait::pointwise},
      {"Acosh", same_type, real<std::acosh>, Trait::pointwise},
      {"Atanh", same_type, real<std::atanh>, Trait::pointwise},
      {"IsNaN", is_not_finite, is_nan, Trait::pointwise | Trait::exact},
      {"IsInf", is_not_finite, is_inf, Trait::pointwise | Trait::exact},
  };
  return kOps;
}

}  // namespace shapewright
