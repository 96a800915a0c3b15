#include "engine/ir/element_type.h"

#include <array>

#include "solver/expr/words.h"

namespace shapewright {
namespace {

enum Family { kOther, kSigned, kUnsigned, kFloat };

struct Traits {
  std::string_view name;
  int bits = 0;
  Family family = kOther;
};

constexpr std::array<Traits, 29> kTraits{{
    {"unknown", 0, kOther},        {"float32", 32, kFloat},   {"uint8", 8, kUnsigned},
    {"int8", 8, kSigned},          {"uint16", 16, kUnsigned}, {"int16", 16, kSigned},
    {"int32", 32, kSigned},        {"int64", 64, kSigned},    {"string", 0, kOther},
    {"bool", 8, kOther},           {"float16", 16, kFloat},   {"float64", 64, kFloat},
    {"uint32", 32, kUnsigned},     {"uint64", 64, kUnsigned}, {"complex64", 64, kOther},
    {"complex128", 128, kOther},   {"bfloat16", 16, kFloat},  {"float8e4m3fn", 8, kFloat},
    {"float8e4m3fnuz", 8, kFloat}, {"float8e5m2", 8, kFloat}, {"float8e5m2fnuz", 8, kFloat},
    {"uint4", 4, kUnsigned},       {"int4", 4, kSigned},      {"float4e2m1", 4, kFloat},
    {"float8e8m0", 8, kFloat},     {"uint2", 2, kUnsigned},   {"int2", 2, kSigned},
    {"float6e2m3", 6, kFloat},     {"float6e3m2", 6, kFloat},
}};

Traits traits(ElementType type) {
  const auto index = static_cast<size_t>(type);
  return index < kTraits.size() ? kTraits[index] : Traits{};
}

}  // namespace

int bit_width(ElementType type) { return traits(type).bits; }
bool is_integer(ElementType type) { return is_signed_integer(type) || traits(type).family == kUnsigned; }
bool is_signed_integer(ElementType type) { return traits(type).family == kSigned; }
bool is_float(ElementType type) { return traits(type).family == kFloat; }

std::string to_string(ElementType type) {
  const std::string_view name = traits(type).name;
  return name.empty() ? "type" + std::to_string(static_cast<int32_t>(type)) : std::string(name);
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  for (size_t index = 0; index < kTraits.size(); ++index) {
    if (kTraits[index].name == name) return static_cast<ElementType>(index);
  }
  const auto number = name.starts_with("type") ? as_number<int32_t>(name.substr(4)) : std::nullopt;
  return number ? std::optional(static_cast<ElementType>(*number)) : std::nullopt;
}

}  // namespace shapewright
