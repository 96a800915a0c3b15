// The element-wise functions. They mean what the plain kernels of engine/ops mean.
#pragma once

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {

enum class Function : uint8_t {
  // Of integers and floats:
  identity,
  negate,
  absolute,
  sign,
  relu,
  logical_not,
  add,
  subtract,
  multiply,
  divide,
  floored_remainder,
  remainder,
  maximum,
  minimum,
  sloped,
  equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  both,
  either,
  one_of,
  where,
  clip,
  // Of floats alone:
  floor,
  ceil,
  round,
  reciprocal,
  square_root,
  exponential,
  logarithm,
  erf,
  sine,
  cosine,
  tanh,
  sigmoid,
  softplus,
  gelu,
  gelu_by_tanh,
  hard_swish,
  is_nan,
  power,
  elu,
  hard_sigmoid,
};

inline bool takes_integers(Function function) { return function < Function::floor; }

/// The type in which T's arithmetic wraps instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
SHAPEWRIGHT_PORTABLE bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

template <class T>
SHAPEWRIGHT_PORTABLE T clipped(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return high < raised ? high : raised;
}

/// The functions that reductions use too.
template <class T>
SHAPEWRIGHT_PORTABLE T combine(Function function, T a, T b) {
  switch (function) {
    case Function::add: return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
    case Function::multiply: return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
    case Function::maximum: return a < b || is_nan(b) ? b : a;
    default: return b < a || is_nan(b) ? b : a;
  }
}

template <class T>
SHAPEWRIGHT_PORTABLE T negated(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
SHAPEWRIGHT_PORTABLE T divided(Function function, T a, T b, const Memory& memory) {
  T remainder = 0;
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) memory.decline();
    if (b == 0 || b == -1) return function == Function::divide ? negated(a) : 0;
    if (function == Function::divide) return a / b;
    remainder = a % b;
  } else {
    if (function == Function::divide) return a / b;
    remainder = std::fmod(a, b);
    if (remainder == 0 && function == Function::floored_remainder) return std::copysign(remainder, b);
  }
  const bool is_floored = function == Function::floored_remainder;
  return is_floored && remainder != 0 && (remainder > 0) != (b > 0) ? remainder + b : remainder;
}

template <class T>
SHAPEWRIGHT_PORTABLE T apply_to_floats(Function function, T a, T b, T c) {
  const T half = 0.5;
  switch (function) {
    case Function::floor: return std::floor(a);
    case Function::ceil: return std::ceil(a);
    case Function::round: return std::rint(a);
    case Function::reciprocal: return 1 / a;
    case Function::square_root: return std::sqrt(a);
    case Function::exponential: return std::exp(a);
    case Function::logarithm: return std::log(a);
    case Function::erf: return std::erf(a);
    case Function::sine: return std::sin(a);
    case Function::cosine: return std::cos(a);
    case Function::tanh: return std::tanh(a);
    case Function::sigmoid: return 1 / (1 + std::exp(-a));
    case Function::softplus: return (a > 0 ? a : 0) + std::log1p(std::exp(-std::fabs(a)));
    case Function::gelu: return half * a * (1 + std::erf(a * static_cast<T>(0.70710678118654752)));
    case Function::gelu_by_tanh: {
      const T cubic = a + static_cast<T>(0.044715) * a * a * a;
      return half * a * (1 + std::tanh(static_cast<T>(0.79788456080286536) * cubic));
    }
    case Function::hard_swish: return a * clipped<T>(a / 6 + half, 0, 1);
    case Function::is_nan: return is_nan(a);
    case Function::power: return b == 2 ? a * a : std::pow(a, b);
    case Function::elu: return a >= 0 ? a : b * std::expm1(a);
    default: return clipped<T>(b * a + c, 0, 1);
  }
}

template <class T>
SHAPEWRIGHT_PORTABLE T apply(Function function, T a, T b, T c, const Memory& memory) {
  switch (function) {
    case Function::identity: return a;
    case Function::negate: return negated(a);
    case Function::absolute: return a > 0 ? a : a == 0 ? 0 : negated(a);
    case Function::sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Function::relu: return a < 0 ? 0 : a;
    case Function::logical_not: return a == 0;
    case Function::subtract: return combine(Function::add, a, negated(b));
    case Function::add:
    case Function::multiply:
    case Function::maximum:
    case Function::minimum: return combine(function, a, b);
    case Function::divide:
    case Function::floored_remainder:
    case Function::remainder: return divided(function, a, b, memory);
    case Function::sloped: return a > 0 ? a : combine(Function::multiply, a, b);
    case Function::equal: return a == b;
    case Function::less: return a < b;
    case Function::less_or_equal: return a <= b;
    case Function::greater: return a > b;
    case Function::greater_or_equal: return a >= b;
    case Function::both: return a != 0 && b != 0;
    case Function::either: return a != 0 || b != 0;
    case Function::one_of: return (a != 0) != (b != 0);
    case Function::where: return a != 0 ? b : c;
    case Function::clip: return clipped(a, b, c);
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return apply_to_floats(function, a, b, c);
  } else {
    return 0;
  }
}

}  // namespace shapewright::exec::gpu
