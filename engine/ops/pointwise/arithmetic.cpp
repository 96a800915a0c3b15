// Arithmetic on two or more inputs that broadcast.
#include "engine/ops/numbers/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/pointwise/pointwise.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

template <auto kOperation>
void arithmetic(OpContext& op) {
  binary(op, shared_element(op), [](Math math, Elements x) { return (math.*kOperation)(x[0], x[1]); });
}

constexpr auto kAdd = [](auto a, auto b) { return add(a, b); };
constexpr auto kSubtract = [](auto a, auto b) { return subtract(a, b); };
constexpr auto kMultiply = [](auto a, auto b) { return multiply(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return maximum(a, b); };
constexpr auto kMinimum = [](auto a, auto b) { return minimum(a, b); };
constexpr auto kSloped = [](auto x, auto slope) { return x > 0 ? x : multiply(x, slope); };

/// True if the divisor is -1, by which the least integer cannot be divided in hardware.
template <class T>
bool check_divisor(T divisor) {
  if (divisor == 0) throw CannotRun{"an integer is divided by 0"};
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

constexpr auto kDivide = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    if (check_divisor(b)) return subtract<T>(0, a);
  }
  return a / b;
};

void modulo(OpContext& op) {
  const bool truncating = is_truncating(op);
  binary(op, shared_element(op),
         [&](Math math, Elements x) { return math.remainder(x[0], x[1], truncating); });
}

constexpr auto kFlooredRemainder = []<class T>(T a, T b) {
  T remainder = 0;
  if constexpr (std::is_floating_point_v<T>) {
    remainder = std::fmod(a, b);
    if (remainder == 0) return std::copysign(remainder, b);
  } else if (!check_divisor(b)) {
    remainder = a % b;
  }
  return remainder != 0 && (remainder > 0) != (b > 0) ? remainder + b : remainder;
};

constexpr auto kTruncatedRemainder = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return check_divisor(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
};

Body modulo_kernel(Operands& operands) {
  return is_truncating(operands.op) ? binary_kernel<kTruncatedRemainder>(operands)
                                    : binary_kernel<kFlooredRemainder>(operands);
}

void power(OpContext& op) {
  binary(op, op.element(0), [](Math math, Elements x) { return math.power(x[0], x[1]); });
}

double real_power(double base, double exponent) {
  return exponent == 2 ? base * base : std::pow(base, exponent);
}

/// As in ONNX Runtime, squares and cubes are exact and other powers go through double.
int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent == 2 || exponent == 3) return multiply(multiply(base, base), exponent == 3 ? base : 1);
  return truncate_to_int64(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
}

Body power_kernel(Operands& operands) {
  const bool integers = is_integer(operands.op.element(0)) && is_integer(operands.op.element(1));
  return integers ? binary_in<int64_t, integer_power>(operands) : binary_in<double, real_power>(operands);
}

/// The spec broadcasts only the slope; ONNX Runtime broadcasts both ways.
void sloped(OpContext& op) { binary(op, shared_element(op), nullptr); }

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
  follow(op, shape, type, op.input_count(), [&](Math math, Elements x) {
    Element result = x[0];
    for (const Element& next : x.subspan(1)) result = combine(math, result, next);
    return result;
  });
}

template <Element (*kPick)(const Element&, const Element&)>
void extreme(OpContext& op) {
  variadic(op, [](Math, const Element& a, const Element& b) { return kPick(a, b); });
}

template <class T>
T second(T /*first*/, T value) {
  return value;
}

template <class T>
Body fold(Operands& operands, Row<T> function) {
  const Dims dims = operands.output_dims();
  std::vector<std::pair<Slot<const T>, Walk>> inputs;
  inputs.reserve(operands.op.input_count());
  for (size_t index = 0; index < operands.op.input_count(); ++index) {
    inputs.emplace_back(operands.input<T>(index),
                        Walk(dims, {strides_of(dims), broadcast_strides(operands.dims(index), dims)}));
  }
  const bool mean = operands.op.node().is("Mean");
  return [=, out = operands.output<T>(), count = volume(dims)](const Buffers& buffers) {
    T* result = out(buffers);
    std::fill_n(result, count, 0);
    Row<T> step = row<T, second<T>>;
    for (const auto& [input, walk] : inputs) {
      apply<T, T>(step, walk, result, input(buffers), result);
      step = function;
    }
    for (int64_t index = 0; mean && index < count; ++index) result[index] /= static_cast<T>(inputs.size());
  };
}

template <auto Function>
Body variadic_kernel(Operands& operands) {
  return by_wide_type(operands.op.element(0),
                      [&]<class T>(T) { return fold<T>(operands, row<T, Function>); });
}

}  // namespace

bool is_truncating(const OpContext& op) { return op.int_attribute("fmod", 0) != 0; }

OpList arithmetic_ops() {
  static constexpr Op kOps[] = {
      {"Add", arithmetic<&ElementArithmetic::add>, binary_kernel<kAdd>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Sub", arithmetic<&ElementArithmetic::subtract>, binary_kernel<kSubtract>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Mul", arithmetic<&ElementArithmetic::multiply>, binary_kernel<kMultiply>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Div", arithmetic<&ElementArithmetic::divide>, binary_kernel<kDivide>,
       Trait::pointwise | Trait::exact},
      {"Mod", modulo, modulo_kernel, Trait::pointwise | Trait::exact},
      {"Pow", power, power_kernel, Trait::pointwise},
      {"PRelu", sloped, binary_kernel<kSloped>, Trait::pointwise},
      {"Sum", [](OpContext& op) { variadic(op, &ElementArithmetic::add); }, variadic_kernel<kAdd>,
       Trait::pointwise},
      {"Mean", [](OpContext& op) { variadic(op, nullptr); }, variadic_kernel<kAdd>, Trait::pointwise},
      {"Min", extreme<minimum>, variadic_kernel<kMinimum>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"Max", extreme<maximum>, variadic_kernel<kMaximum>, Trait::pointwise | Trait::exact | Trait::monotone},
  };
  return kOps;
}

}  // namespace shapewright
