#include "engine/formats/tosa/elements.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace shapewright::convert {

using enum sw::ElementType;

const char* element_name(sw::ElementType element) {
  constexpr std::pair<sw::ElementType, const char*> kNames[] = {
      {float32, "f32"}, {float16, "f16"}, {bfloat16, "bf16"}, {boolean, "i1"}, {int8, "i8"},
      {uint8, "i8"},    {int16, "i16"},   {uint16, "i16"},    {int32, "i32"},  {kInt48, "i48"}};
  const auto* found = std::ranges::find(kNames, element, &std::pair<sw::ElementType, const char*>::first);
  return found == std::end(kNames) ? nullptr : found->second;
}

bool is_float(sw::ElementType element) {
  return element == float32 || element == float16 || element == bfloat16;
}

bool is_byte(sw::ElementType element) { return element == int8 || element == uint8; }
bool is_narrow(sw::ElementType element) { return is_byte(element) || element == int16 || element == uint16; }
int64_t offset_of(sw::ElementType element) { return element == uint8 ? 128 : element == uint16 ? 32768 : 0; }

double lowest_of(sw::ElementType element) {
  if (is_float(element)) return -HUGE_VAL;
  const int64_t held = is_byte(element) ? INT8_MIN : is_narrow(element) ? INT16_MIN : INT32_MIN;
  return static_cast<double>(held + offset_of(element));
}

double highest_of(sw::ElementType element) {
  return static_cast<double>(2 * offset_of(element) - 1) - lowest_of(element);
}

std::string literal(double value, sw::ElementType element) {
  if (element == boolean) return value != 0 ? "true" : "false";
  if (!is_float(element)) return std::to_string(static_cast<int64_t>(value) - offset_of(element));
  if (std::isfinite(value)) return fmt::format("{:.9e}", value);
  // MLIR takes an infinity or a NaN only as its bits.
  const uint32_t sign = element == float32 ? 0x80000000 : 0x8000;
  const uint32_t infinity = element == float32 ? 0x7F800000 : element == float16 ? 0x7C00 : 0x7F80;
  return fmt::format("0x{:X}", std::isnan(value) ? infinity | infinity >> 1
                               : value < 0       ? infinity | sign
                                                 : infinity);
}

}  // namespace shapewright::convert
