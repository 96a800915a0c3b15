// The scalar operations that several kernels share. Integers wrap, and NaN wins a maximum or a minimum.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "engine/ops/numbers/convert.h"

namespace shapewright::eval {

/// The type in which T's arithmetic wraps instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T maximum(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}

template <class T>
T minimum(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

template <class T>
T magnitude(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(a);
  return a > 0 ? a : subtract<T>(0, a);
}
template <>
inline uint64_t magnitude(uint64_t a) {
  return a;
}

/// The result of a float computation as T. An integer is truncated.
template <class T>
T from_real(double value) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(value);
  T result;
  convert(reinterpret_cast<const std::byte*>(&value), ElementType::float64,
          reinterpret_cast<std::byte*>(&result),
          std::is_signed_v<T> ? ElementType::int64 : ElementType::uint64, 1);
  return result;
}

/// The greatest value of `element`, which T can hold; for a float, infinity.
template <class T>
T greatest(ElementType element) {
  if constexpr (std::is_floating_point_v<T>) return std::numeric_limits<T>::infinity();
  if (element == ElementType::boolean) return 1;
  return static_cast<T>(UINT64_MAX >> (64 - bit_width(element) + (is_signed_integer(element) ? 1 : 0)));
}

template <class T>
T least(ElementType element) {
  return is_float(element) || is_signed_integer(element)
             ? subtract<T>(static_cast<T>(-1), greatest<T>(element))
             : 0;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }

/// The weight of an element at `distance` in Keys's cubic interpolation with the coefficient `a`.
inline double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

/// Replaces `count` values, `step` apart, by their softmax or its logarithm.
void softmax_in_place(double* values, int64_t count, int64_t step = 1, bool logarithm = false);

}  // namespace shapewright::eval
