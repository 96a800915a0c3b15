#include "engine/ops/symbolic/integer_lists.h"

#include <fmt/core.h>

namespace shapewright {

std::vector<Expr> integer_operand(const OpContext& op, size_t index, std::string_view what) {
  if (const ElementType type = op.element(index); type != ElementType::unknown && !is_integer(type)) {
    throw CannotRun{fmt::format("{} must be integers, not {}", what, to_string(type))};
  }
  auto values = op.integers(index);
  if (!values) throw Undetermined{fmt::format("the length of {} is not a small constant", what)};
  return std::move(*values);
}

std::optional<std::vector<Expr>> list_operand(const OpContext& op, size_t index, std::string_view name,
                                              int64_t since) {
  if (op.opset() < since) {
    const auto values = op.ints_attribute(name);
    return values ? std::optional(Shape(values->begin(), values->end())) : std::nullopt;
  }
  if (!op.has_input(index)) return std::nullopt;
  return integer_operand(op, index, fmt::format("input '{}'", name));
}

Expr is_empty(std::span<const Expr> dims) {
  Expr empty = 0;
  for (const Expr dim : dims) empty = empty || eq(dim, 0);
  return empty;
}

std::vector<bool> listed_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<bool> listed(rank);
  for (const int64_t axis : axes) listed[OpContext::axis(axis, rank)] = true;
  return listed;
}

bool are_distinct_axes(OpContext& op, std::span<const Expr> axes, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Expr apart = axes[i] - axes[j];
      if (!op.proves(ne(apart, 0) && ne(apart, count) && ne(apart, -count))) return false;
    }
  }
  return true;
}

Expr names_axis(std::span<const Expr> axes, size_t axis, size_t rank) {
  const auto front = static_cast<int64_t>(axis);
  Expr named = 0;
  for (const Expr entry : axes)
    named = named || eq(entry, front) || eq(entry, front - static_cast<int64_t>(rank));
  return named;
}

}  // namespace shapewright
