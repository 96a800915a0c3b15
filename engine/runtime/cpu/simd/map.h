// Element-wise functions of float32 operands with any strides.
#pragma once

#include "engine/runtime/cpu/panels.h"

namespace shapewright::exec {

/// In order of arity.
enum class Map : uint8_t {
  negate,
  absolute,
  relu,
  square_root,
  cube,
  exponential,
  sigmoid,
  tanh,
  erf,
  gelu,
  gelu_by_tanh,
  hard_swish,
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  leaky_relu,    // x, slope
  elu,           // x, alpha
  clip,          // x, low, high
  hard_sigmoid,  // x, slope, offset
  multiply_add,
};

constexpr size_t arity(Map map) { return map < Map::add ? 1 : map < Map::clip ? 2 : 3; }

/// Operand 0 is the result, which may be one of the others too. Offsets and strides count elements.
using MapKernel = void (*)(std::byte* const* operands, const Offsets& offsets, const Panel& panel);

/// Fast where the result's columns are adjacent, and each other operand's are adjacent or all the same.
MapKernel map_kernel(Map map);

}  // namespace shapewright::exec
