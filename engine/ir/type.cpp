#include "engine/ir/type.h"

#include <algorithm>

#include "solver/expr/spelled.h"

namespace shapewright {

Type Type::tensor(ElementType element, std::optional<Shape> shape) {
  Type type;
  type.kind = TypeKind::tensor;
  type.element = element;
  type.shape = std::move(shape);
  return type;
}

std::optional<std::vector<int64_t>> constants_of(std::span<const Expr> dims) {
  if (!std::ranges::all_of(dims, &Expr::is_constant)) return std::nullopt;
  std::vector<int64_t> values(dims.size());
  std::ranges::transform(dims, values.begin(), &Expr::offset);
  return values;
}

std::optional<std::vector<Expr>> integers_of(const Contents& contents) {
  std::vector<Expr> values;
  values.reserve(contents.size());
  for (const Element& element : contents) {
    if (!element.is_integer()) return std::nullopt;
    values.push_back(element.numerator);
  }
  return values;
}

std::string to_string(const Type& type) {
  const std::string inner = type.inner.empty() ? "unknown" : to_string(type.inner[0]);
  switch (type.kind) {
    case TypeKind::unknown: return "unknown";
    case TypeKind::sequence: return "sequence<" + inner + ">";
    case TypeKind::optional: return "optional<" + inner + ">";
    case TypeKind::map: return "map<" + to_string(type.element) + ", " + inner + ">";
    default: break;
  }
  if (!type.shape) return to_string(type.element);
  std::string dims;
  for (const Expr dim : *type.shape)
    dims += (dims.empty() ? "" : ", ") + (dim == kVaries ? "?" : to_string(spelled(dim)));
  return to_string(type.element) + "[" + dims + "]";
}

}  // namespace shapewright
