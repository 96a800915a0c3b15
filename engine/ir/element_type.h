// The types of a tensor's elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shapewright {

/// The values are those of ONNX's TensorProto.DataType. One that is not listed passes through.
enum class ElementType : int32_t {
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
  float6e2m3 = 27,
  float6e3m2 = 28,
};

/// 0 for a string and for a type that is not listed.
int bit_width(ElementType type);
bool is_integer(ElementType type);
bool is_signed_integer(ElementType type);
bool is_float(ElementType type);

/// `float32`, `bool`, ...; `type99` for one that is not listed.
std::string to_string(ElementType type);
std::optional<ElementType> parse_element_type(std::string_view name);

}  // namespace shapewright
