#include "engine/formats/text/text_number.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "engine/ir/small_float.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

std::optional<uint64_t> parse_float(std::string_view number, ElementType element) {
  if (element == ElementType::float32) {
    const std::optional<float> value = as_number<float>(number);
    return value ? std::optional<uint64_t>(std::bit_cast<uint32_t>(*value)) : std::nullopt;
  }
  const std::optional<double> value = as_number<double>(number);
  if (!value) return std::nullopt;
  if (element == ElementType::float64) return std::bit_cast<uint64_t>(*value);
  const uint32_t bits = encode_small_float(element, *value, {});
  const bool overflows = std::isfinite(*value) && std::isinf(decode_small_float(element, bits));
  return overflows ? std::nullopt : std::optional<uint64_t>(bits);
}

std::string print_real(double value, uint64_t bits, ElementType element) {
  if (std::isnan(value)) return parse_float("nan", element) == bits ? "nan" : fmt::format("{:#x}", bits);
  const std::string text = element == ElementType::float64 ? fmt::format("{}", value)
                                                           : fmt::format("{}", static_cast<float>(value));
  return implied_type(text) == ElementType::int64 ? text + ".0" : text;
}

}  // namespace

ElementType implied_type(std::string_view number) {
  if (number == "true" || number == "false") return ElementType::boolean;
  return number.find_first_not_of("-0123456789") == std::string_view::npos ? ElementType::int64
                                                                           : ElementType::float32;
}

std::optional<uint64_t> parse_number(std::string_view number, ElementType element) {
  const int spare_bits = 64 - bit_width(element);
  if (element == ElementType::boolean && implied_type(number) == element) return number == "true" ? 1 : 0;
  const bool is_pattern = number.starts_with("0x");
  if (!is_pattern && is_float(element)) return parse_float(number, element);
  if (!is_pattern && is_signed_integer(element)) {
    const std::optional<int64_t> value = as_number<int64_t>(number);
    if (!value || (*value << spare_bits) >> spare_bits != *value) return std::nullopt;
    return static_cast<uint64_t>(*value);
  }
  const auto value = is_pattern ? as_number<uint64_t>(number.substr(2), 16) : as_number<uint64_t>(number);
  return value && std::countl_zero(*value) >= spare_bits ? value : std::nullopt;
}

std::string print_number(const Tensor& tensor, int64_t index) {
  const int64_t width = bit_width(tensor.element) / 8;
  uint64_t bits = 0;
  std::memcpy(&bits, &tensor.bytes[index * width], width);
  if (is_float(tensor.element)) return print_real(tensor.real(index), bits, tensor.element);
  if (is_signed_integer(tensor.element)) return std::to_string(tensor.integer(index));
  if (tensor.element == ElementType::boolean && bits <= 1) return bits == 1 ? "true" : "false";
  return std::to_string(bits);
}

std::string print_float(float value) {
  return print_real(value, std::bit_cast<uint32_t>(value), ElementType::float32);
}

}  // namespace shapewright
