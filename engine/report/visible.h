// The last guard between a model's names and a terminal or a page.
#pragma once

#include <algorithm>

#include "engine/ir/error.h"

namespace shapewright {

/// Escapes control characters other than line ends, and bytes outside UTF-8. Unlike `printable`, it leaves
/// quotes and backslashes, so it does no harm to text that is escaped already.
inline std::string visible(std::string_view text) {
  const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
  std::string result;
  result.reserve(text.size());
  for (auto at = text.begin(); at != text.end();) {
    const auto odd = std::find_if_not(at, text.end(), is_plain);
    result.append(at, odd);
    at = std::find_if(odd, text.end(), is_plain);
    if (at != odd) result += printable(std::string_view(odd, at));
  }
  return result;
}

/// `text` as one word to paste into a shell, whatever names from a model it holds.
inline std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : visible(text)) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace shapewright
