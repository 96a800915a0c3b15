#include "engine/ir/error.h"

#include <fmt/format.h>

namespace shapewright {

std::string printable(std::string_view name) {
  const std::string literal = fmt::format("{:?}", name);
  return literal.substr(1, literal.size() - 2);
}

}  // namespace shapewright
