#include "engine/ops/context.h"

#include <fmt/core.h>

#include "engine/ops/symbolic/contents.h"

namespace shapewright {
namespace {

template <class T>
const T* typed_attribute(const Node& node, std::string_view name, const char* kind, bool required) {
  const Attribute* attribute = node.find_attribute(name);
  if (!attribute && required) throw CannotRun{fmt::format("attribute '{}' is missing", name)};
  if (!attribute) return nullptr;
  const T* data = std::get_if<T>(&attribute->data);
  if (!data) throw CannotRun{fmt::format("attribute '{}' must be {}", name, kind)};
  return data;
}

}  // namespace

int64_t OpContext::int_attribute(std::string_view name, std::optional<int64_t> fallback) const {
  const auto* data = typed_attribute<int64_t>(node_, name, "an integer", !fallback);
  return data ? *data : fallback.value_or(0);
}

float OpContext::float_attribute(std::string_view name, std::optional<float> fallback) const {
  const auto* data = typed_attribute<float>(node_, name, "a float", !fallback);
  return data ? *data : fallback.value_or(0);
}

std::string OpContext::string_attribute(std::string_view name, const char* fallback) const {
  const auto* data = typed_attribute<std::string>(node_, name, "a string", fallback == nullptr);
  return data ? *data : fallback;
}

std::optional<std::vector<int64_t>> OpContext::ints_attribute(std::string_view name) const {
  const auto* data = typed_attribute<std::vector<int64_t>>(node_, name, "a list of integers", false);
  return data ? std::optional(*data) : std::nullopt;
}

const Type& OpContext::type(size_t index) const {
  if (!has_input(index)) throw CannotRun{fmt::format("input {} is missing", index)};
  return input_type(index);
}

const Shape& OpContext::shape(size_t index) const {
  const Type& found = type(index);
  if (!found.shape) throw Undetermined{fmt::format("the rank of input {} is not known", index)};
  return *found.shape;
}

const Shape& OpContext::shape(size_t index, size_t least, size_t most) const {
  const Shape& found = shape(index);
  if (found.size() >= least && found.size() <= most) return found;
  throw CannotRun{fmt::format("input {} has shape {}, but its rank must be {}{}", index, to_string(found),
                              least == most          ? ""
                              : found.size() < least ? "at least "
                                                     : "at most ",
                              found.size() < least ? least : most)};
}

std::optional<Contents> OpContext::elements(size_t index) const {
  type(index);
  if (const Contents* known = contents(index)) return *known;
  const Tensor* data = constant(index);
  return data ? contents_of(*data) : std::nullopt;
}

std::optional<std::vector<Expr>> OpContext::integers(size_t index) const {
  const auto found = elements(index);
  return found ? integers_of(*found) : std::nullopt;
}

std::optional<std::vector<int64_t>> OpContext::constant_integers(size_t index) const {
  const auto found = integers(index);
  return found ? constants_of(*found) : std::nullopt;
}

void OpContext::set_element(size_t index, ElementType element) {
  if (!has_output(index)) return;
  results_[index].type.kind = TypeKind::tensor;
  results_[index].type.element = element;
}

void OpContext::set_shape(size_t index, Shape shape) {
  if (!has_output(index)) return;
  results_[index].type.kind = TypeKind::tensor;
  results_[index].type.shape = std::move(shape);
}

void OpContext::set_tensor(size_t index, ElementType element, Shape shape) {
  set_type(index, Type::tensor(element, std::move(shape)));
}

void OpContext::set_type(size_t index, Type type) {
  if (has_output(index)) results_[index].type = std::move(type);
}

void OpContext::set_contents(size_t index, Contents contents) {
  if (has_output(index)) results_[index].contents = std::move(contents);
}

void OpContext::set_movement(size_t index, Movement movement) {
  if (has_output(index)) results_[index].movement = std::move(movement);
}

void OpContext::set_constant(size_t index, std::shared_ptr<const Tensor> tensor) {
  set_tensor(index, tensor->element, Shape(tensor->dims.begin(), tensor->dims.end()));
  if (has_output(index)) results_[index].constant = std::move(tensor);
}

Expr OpContext::require_equal(Expr a, Expr b, std::string_view what) {
  if (a == b) return a;
  require(eq(a, b), [&] { return fmt::format("{} differ: {} and {}", what, to_string(a), to_string(b)); });
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return simplify(b.size() < a.size() ? b : a);
}

size_t OpContext::axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    throw CannotRun{fmt::format("axis {} is out of range for rank {}", axis, rank)};
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Shape OpContext::fresh_shape(size_t rank, Freshness why) {
  Shape shape(rank);
  for (Expr& dim : shape) dim = fresh_size(why);
  return shape;
}

}  // namespace shapewright
