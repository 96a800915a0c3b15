// The float formats of 16 bits and fewer, to and from double.
#pragma once

#include "engine/ir/element_type.h"

namespace shapewright {

/// How a value that a format cannot hold is stored. Only the 8-bit floats have a choice.
struct Rounding {
  enum class Power : uint8_t { up, down, nearest };
  bool saturate = true;
  Power power = Power::up;  // for float8e8m0, which holds only powers of two
};

double decode_small_float(ElementType type, uint32_t bits);
/// Rounds to nearest, ties to even.
uint32_t encode_small_float(ElementType type, double value, Rounding rounding);

}  // namespace shapewright
