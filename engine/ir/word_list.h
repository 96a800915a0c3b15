// A set of names that is written as one string, with a space before and after each.
#pragma once

#include <string>
#include <string_view>

namespace shapewright {

inline bool lists(std::string_view list, std::string_view word) {
  return list.find(" " + std::string(word) + " ") != std::string_view::npos;
}

}  // namespace shapewright
