// Reading the words around a formula, in a flag, an index or a rule.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace shapewright {

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

/// A part of `text`, even if it is empty, so that an error can still point at it.
inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

/// Nothing unless all of `text` is one number of this type. Unlike a formula, it may be the least int64.
template <class Number = int64_t, class... Base>
std::optional<Number> as_number(std::string_view text, Base... base) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace shapewright
