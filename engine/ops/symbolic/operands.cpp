#include "engine/ops/symbolic/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

/// The condition that an input has this shape; true if it is left out or its rank is not known.
Expr has_dims(const OpContext& op, size_t index, const Shape& wanted) {
  if (!op.has_input(index) || !op.has_shape(index)) return 1;
  const Shape& found = op.shape(index);
  if (found.size() != wanted.size()) return 0;
  Expr same = 1;
  for (size_t axis = 0; axis < found.size(); ++axis) same = same && eq(found[axis], wanted[axis]);
  return same;
}

std::string wrong_shape(const OpContext& op, size_t index, const Shape& wanted) {
  return fmt::format("input {} has shape {}, but must have {}", index, to_string(op.shape(index)),
                     to_string(wanted));
}

}  // namespace

Shape shape_of_rank(OpContext& op, size_t index, size_t rank) {
  return op.has_shape(index) ? op.shape(index, rank, rank) : op.fresh_shape(rank, Freshness::unknown);
}

std::optional<Expr> scalar_operand(const OpContext& op, size_t index) {
  const auto values = op.integers(index);
  if (!values) return std::nullopt;
  if (values->size() != 1) {
    throw CannotRun{fmt::format("input {} has {} elements, but must have 1", index, values->size())};
  }
  return values->front();
}

Expr size_operand(OpContext& op, size_t index) { return sizes_operand(op, index, 1)[0]; }

Shape sizes_operand(OpContext& op, size_t index, size_t count) {
  const auto sizes = op.integers(index);
  if (!sizes) return op.fresh_shape(count, Freshness::data);
  if (sizes->size() != count) {
    throw CannotRun{fmt::format("input {} has {} elements, but must have {}", index, sizes->size(), count)};
  }
  for (const Expr size : *sizes) {
    op.require(ge(size, 0),
               [&] { return fmt::format("input {} gives a size of {}", index, to_string(size)); });
  }
  return *sizes;
}

int64_t positive_attribute(const OpContext& op, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = op.int_attribute(name, fallback);
  if (value < 1) throw CannotRun{fmt::format("attribute '{}' is {}, but must be positive", name, value)};
  return value;
}

size_t axis_attribute(const OpContext& op, std::optional<int64_t> fallback, size_t rank) {
  return OpContext::axis(op.int_attribute("axis", fallback), rank);
}

size_t choice_attribute(const OpContext& op, std::string_view name,
                        std::initializer_list<const char*> choices) {
  const std::string stated = op.string_attribute(name, *choices.begin());
  const auto* found = std::find(choices.begin(), choices.end(), stated);
  if (found == choices.end()) throw CannotRun{fmt::format("{} '{}' is not known", name, printable(stated))};
  return static_cast<size_t>(found - choices.begin());
}

ElementType element_attribute(const OpContext& op, std::string_view name, ElementType fallback) {
  const int64_t code = op.int_attribute(name, 0);
  if (code < 0 || code > INT32_MAX) throw CannotRun{fmt::format("attribute '{}' names no type", name)};
  return code == 0 ? fallback : static_cast<ElementType>(code);
}

int64_t list_length(const OpContext& op, std::string_view name) {
  const Node& node = op.node();
  if (const auto* list = node.attribute<std::vector<int64_t>>(name)) return std::ssize(*list);
  if (const auto* list = node.attribute<std::vector<float>>(name)) return std::ssize(*list);
  if (const auto* list = node.attribute<std::vector<std::string>>(name)) return std::ssize(*list);
  if (const auto* tensor = node.attribute<std::shared_ptr<const Tensor>>(name)) return (*tensor)->size();
  return 0;
}

ElementType shared_element(const OpContext& op, size_t first) {
  ElementType shared = op.element(first);
  for (size_t index = first + 1; index < op.input_count(); ++index) {
    const ElementType other = op.has_input(index) ? op.element(index) : ElementType::unknown;
    if (shared == ElementType::unknown) shared = other;
    if (other != ElementType::unknown && other != shared) {
      throw CannotRun{
          fmt::format("its inputs differ in type: {} and {}", to_string(shared), to_string(other))};
    }
  }
  return shared;
}

Expr if_exact_in_float(OpContext& op, Expr size, Expr result) {
  try {
    op.limit_to_precision(size, 24);
    return result;
  } catch (const Undetermined&) {
    return op.fresh_size(Freshness::rounding);
  }
}

void copy_tensor_type(OpContext& op, size_t input, size_t output) {
  op.set_type(output, Type::tensor(op.element(input), op.type(input).shape));
}

void like_first_input(OpContext& op) { copy_tensor_type(op, 0, 0); }

void expect(Expr condition, const char* complaint) {
  if (condition == 0) throw CannotRun{complaint};
}

void expect_shape(const OpContext& op, size_t index, const Shape& wanted) {
  if (has_dims(op, index, wanted) == 0) throw CannotRun{wrong_shape(op, index, wanted)};
}

void require_shape(OpContext& op, size_t index, const Shape& wanted) {
  op.require(has_dims(op, index, wanted), [&] { return wrong_shape(op, index, wanted); });
}

}  // namespace shapewright
