// Ops that make a tensor from attributes and sizes: Constant, ConstantOfShape, Shape, Size, Range.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/ops/contents.h"
#include "engine/ops/element_arithmetic.h"
#include "engine/ops/families.h"
#include "engine/ops/integer_lists.h"
#include "engine/ops/operands.h"
#include "engine/ops/small_tensor.h"

namespace shapewright {
namespace {

using SharedTensor = std::shared_ptr<const Tensor>;

/// The tensor of an attribute that holds one `T` or a list of them.
template <class T>
std::optional<Tensor> listed_tensor(const Attribute& attribute, ElementType element) {
  const auto* one = std::get_if<T>(&attribute.data);
  const auto* list = std::get_if<std::vector<T>>(&attribute.data);
  if (!one && !list) return std::nullopt;
  const std::span<const T> values = one ? std::span(one, 1) : std::span(*list);
  auto dims = one ? std::vector<int64_t>{} : std::vector<int64_t>{std::ssize(values)};
  if constexpr (std::is_same_v<T, std::string>) {
    Tensor tensor;
    tensor.element = element;
    tensor.dims = std::move(dims);
    tensor.strings.assign(values.begin(), values.end());
    return tensor;
  } else {
    return make_tensor(element, std::move(dims), std::as_bytes(values));
  }
}

void constant(OpContext& op) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const auto* value = op.node().attribute<SharedTensor>(name)) return op.set_constant(0, *value);
  }
  for (const Attribute& attribute : op.node().attributes) {
    std::optional<Tensor> tensor;
    if (attribute.name == "value_int" || attribute.name == "value_ints") {
      tensor = listed_tensor<int64_t>(attribute, ElementType::int64);
    } else if (attribute.name == "value_float" || attribute.name == "value_floats") {
      tensor = listed_tensor<float>(attribute, ElementType::float32);
    } else if (attribute.name == "value_string" || attribute.name == "value_strings") {
      tensor = listed_tensor<std::string>(attribute, ElementType::string);
    }
    if (tensor) return op.set_constant(0, std::make_shared<const Tensor>(std::move(*tensor)));
  }
  throw CannotRun{"it has no attribute that holds a value"};
}

void constant_of_shape(OpContext& op) {
  const auto* value = op.node().attribute<SharedTensor>("value");
  if (op.has_attribute("value") && (!value || (*value)->size() != 1)) {
    throw CannotRun{"attribute 'value' must be a tensor of one element"};
  }
  op.set_element(0, value ? (*value)->element : ElementType::float32);
  const Shape shape = integer_operand(op, 0, "its shape");
  for (const Expr dim : shape) {
    op.require(ge(dim, 0), [&] { return fmt::format("the shape {} has a negative size", to_string(shape)); });
  }
  op.set_shape(0, shape);
  if (const auto fill = value ? contents_of(**value) : Contents{Element::integer(0)}) {
    fill_contents(op, shape, [&](const Index&) { return fill->front(); });
  }
}

void shape_of(OpContext& op) {
  op.set_element(0, ElementType::int64);
  if (!op.has_shape(0)) return op.set_shape(0, op.fresh_shape(1, Freshness::unknown));
  const Shape& shape = op.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = op.int_attribute(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const Shape length{std::max<int64_t>(bound("end", rank) - start, 0)};
  op.set_shape(0, length);
  fill_contents(op, length, [&](const Index& index) { return Element::integer(shape[start + index[0]]); });
}

void size_of(OpContext& op) {
  op.set_tensor(0, ElementType::int64, {});
  fill_contents(op, {}, [&](const Index&) {
    return Element::integer(op.has_shape(0) ? product(op.shape(0)) : op.fresh_size(Freshness::unknown));
  });
}

/// An operand of `Range`, which ONNX Runtime also takes as a vector of one.
Element range_operand(OpContext& op, size_t index) {
  if (op.has_shape(index)) {
    for (const Expr dim : op.shape(index, 0, 1)) op.require(eq(dim, 1), "its operands must be scalars");
  }
  const auto elements = op.elements(index);
  return elements && elements->size() == 1 ? elements->front() : Element{};
}

/// The type that `Range` computes in: for the 16-bit floats, a wider one.
ElementType range_arithmetic(const OpContext& op) {
  if (!is_float(op.element(0)) || bit_width(op.element(0)) > 16) return op.element(0);
  const bool is_double = element_attribute(op, "stash_type", ElementType::float32) == ElementType::float64;
  return is_double ? ElementType::float64 : ElementType::float32;
}

/// ONNX Runtime subtracts in the operands' type and divides in double.
Expr range_length(double distance, double delta) {
  if (delta == 0) throw CannotRun{"its step is 0"};
  const double length = std::ceil(distance / delta);
  if (!(length < 0x1p63)) throw CannotRun{"its length leaves the range of int64"};
  return length > 0 ? static_cast<int64_t>(length) : 0;
}

/// For stored floats, which may be too fine or too large to be elements.
std::optional<Expr> stored_range_length(const OpContext& op) {
  for (size_t index = 0; index < 3; ++index) {
    const Tensor* data = op.constant(index);
    if (!data || !is_float(data->element) || !is_readable(data->element) || data->size() != 1) return {};
  }
  const double start = op.constant(0)->real(0);
  const double limit = op.constant(1)->real(0);
  const bool single = range_arithmetic(op) == ElementType::float32;
  return range_length(single ? static_cast<float>(limit) - static_cast<float>(start) : limit - start,
                      op.constant(2)->real(0));
}

std::optional<Expr> range_length(OpContext& op, const Element& start, const Element& limit,
                                 const Element& delta) try {
  if (!start.known() || !limit.known() || !delta.known()) return std::nullopt;
  const bool real = is_float(op.element(0));
  // Signed overflow in the subtraction has no defined result, so integers need not wrap.
  const Element distance = real ? ElementArithmetic(op, range_arithmetic(op)).subtract(limit, start)
                                : Element::integer(limit.numerator - start.numerator);
  if (real_of(distance) && real_of(delta)) return range_length(*real_of(distance), *real_of(delta));
  if (!real) return max(ceil_div(distance.numerator, delta.numerator), 0);
  const ElementArithmetic in_double(op, ElementType::float64);
  const Element length = ceiling_of(in_double.divide(in_double.cast(distance, range_arithmetic(op)), delta));
  return length.known() ? std::optional(max(length.numerator, 0)) : std::nullopt;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

void range(OpContext& op) {
  op.set_element(0, op.element(0));
  const Element start = range_operand(op, 0);
  const Element limit = range_operand(op, 1);
  const Element delta = range_operand(op, 2);
  if (delta.known()) op.require(ne(delta.numerator, 0), "its step is 0");
  auto length = stored_range_length(op);
  if (!length) length = range_length(op, start, limit, delta);
  if (!length) {
    const bool rounds = start.known() && limit.known() && delta.known();
    return op.set_shape(0, op.fresh_shape(1, rounds ? Freshness::rounding : Freshness::data));
  }
  const Shape shape{op.abbreviate(op.simplify(*length), kInt64Max)};
  op.set_shape(0, shape);
  if (!has_contents(op) || range_arithmetic(op) != op.element(0)) return;
  // Each element is the one before it plus the step, with that sum's rounding.
  const ElementArithmetic arithmetic(op, op.element(0));
  Element last;
  fill_contents(op, shape, [&](const Index& index) {
    const Element before = std::exchange(last, {});
    return last = index[0] == 0 ? start : arithmetic.add(before, delta);
  });
}

}  // namespace

void add_constant_ops(OpRegistry& ops) {
  ops.add("Constant", constant);
  ops.add("ConstantOfShape", constant_of_shape);
  ops.add("Shape", shape_of);
  ops.add("Size", size_of);
  ops.add("Range", range);
}

}  // namespace shapewright
