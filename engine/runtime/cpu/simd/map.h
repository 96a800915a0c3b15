// Element-wise functions of float32 matrices, and conversions to and from float32.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/ir/element_type.h"

namespace shapewright::exec {

/// In order of arity. A truth is 1 or 0.
enum class Map : uint8_t {
  identity,
  negate,
  absolute,
  relu,
  square_root,
  cube,
  floor,
  ceiling,
  round,
  hard_swish,
  exponential,
  logarithm,
  sine,
  cosine,
  sigmoid,
  tanh,
  erf,
  gelu,
  gelu_by_tanh,
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  less,
  less_or_equal,
  equal,
  leaky_relu,    // x, slope
  elu,           // x, alpha
  clip,          // x, low, high
  hard_sigmoid,  // x, slope, offset
  where,
  to_uint8,    // x, scale, zero point
  to_int8,     // likewise
  dequantize,  // likewise
  multiply_add,
};

constexpr size_t arity(Map map) { return map < Map::add ? 1 : map < Map::clip ? 2 : 3; }

/// A matrix whose strides count elements. That between columns is 1, or 0 for an operand that repeats.
struct Strip {
  std::byte* data;
  int64_t row;
  int64_t column;
};

/// Operand 0 is the result, which may be one of the others too.
using MapKernel = void (*)(const Strip* operands, int64_t rows, int64_t columns);

MapKernel map_kernel(Map map);

/// Whether the next two serve this type.
bool is_mappable(ElementType element);
/// To float32.
MapKernel widening_kernel(ElementType from);
/// From float32. An integer must be one already, and in range.
MapKernel narrowing_kernel(ElementType to);

}  // namespace shapewright::exec
