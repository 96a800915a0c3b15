// Rounding to a float type in the middle of a kernel, where the spec says in which type a step is taken.
#pragma once

#include "engine/ir/small_float.h"

namespace shapewright::eval {

/// `value` as float16, bfloat16 or float32 holds it. Any other type leaves it as it is.
inline double rounded_to(ElementType type, double value) {
  if (type == ElementType::float32) return static_cast<float>(value);
  if (type != ElementType::float16 && type != ElementType::bfloat16) return value;
  return decode_small_float(type, encode_small_float(type, value, {}));
}

}  // namespace shapewright::eval
