// Ops that make a tensor from attributes and sizes: Constant, ConstantOfShape, EyeLike, Shape, Size, Range.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/ir/absent_data.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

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

Body constant_kernel(Operands& operands) {
  return [value = operands.op.results()[0].constant](const Buffers& buffers) {
    copy_elements(buffers.outputs[0], value->bytes.data(), 1, std::ssize(value->bytes));
  };
}

/// Null for the default, a float32 zero.
const Tensor* fill_of(const OpContext& op) {
  const auto* value = op.node().attribute<SharedTensor>("value");
  if (op.has_attribute("value") && (!value || (*value)->size() != 1)) {
    throw CannotRun{"attribute 'value' must be a tensor of one element"};
  }
  return value ? value->get() : nullptr;
}

void constant_of_shape(OpContext& op) {
  const Tensor* value = fill_of(op);
  op.set_element(0, value ? value->element : ElementType::float32);
  const Shape shape = integer_operand(op, 0, "its shape");
  for (const Expr dim : shape) {
    op.require(ge(dim, 0), [&] { return fmt::format("the shape {} has a negative size", to_string(shape)); });
  }
  op.set_shape(0, shape);
  if (value && is_absent(*value)) return;
  if (const auto fill = value ? contents_of(*value) : Contents{Element::integer(0)}) {
    fill_contents(op, shape, [&](const Index&) { return fill->front(); });
  }
}

Body constant_of_shape_kernel(Operands& operands) {
  std::array<std::byte, 16> fill{};
  if (const Tensor* value = fill_of(operands.op)) {
    std::copy_n(value->bytes.begin(), std::min(value->bytes.size(), fill.size()), fill.begin());
  }
  const auto output = operands.raw_output();
  return [=, width = operands.width(), count = operands.output_count()](const Buffers& buffers) {
    std::byte* out = output(buffers);
    for (int64_t index = 0; index < count; ++index) copy_elements(out + index * width, fill.data(), width);
  };
}

void eye_like(OpContext& op) {
  op.set_tensor(0, element_attribute(op, "dtype", op.element(0)), shape_of_rank(op, 0, 2));
}

Body eye_like_kernel(Operands& operands) {
  return
      [columns = operands.dims(0)[1], count = operands.count(0), diagonal = operands.op.int_attribute("k", 0),
       output = operands.output<Flag>()](const Buffers& buffers) {
        for (int64_t at = 0; at < count; ++at)
          output(buffers)[at] = at % columns - at / columns == diagonal ? 1 : 0;
      };
}

void shape_of(OpContext& op) {
  op.set_element(0, ElementType::int64);
  if (!op.has_shape(0)) return op.set_shape(0, op.fresh_shape(1, Freshness::unknown));
  const Shape& shape = op.shape(0);
  const AxisRange axes = shape_axes(op);
  const Shape length{static_cast<int64_t>(axes.end - axes.begin)};
  op.set_shape(0, length);
  fill_contents(op, length,
                [&](const Index& index) { return Element::integer(shape[axes.begin + index[0]]); });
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

/// The length of a range of floats is computed in float64, whatever their type.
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
  return range_length(op.constant(1)->real(0) - op.constant(0)->real(0), op.constant(2)->real(0));
}

std::optional<Expr> range_length(OpContext& op, const Element& start, const Element& limit,
                                 const Element& delta) try {
  if (!start.known() || !limit.known() || !delta.known()) return std::nullopt;
  const ElementType type = op.element(0);
  if (!is_float(type)) return max(ceil_div(limit.numerator - start.numerator, delta.numerator), 0);
  const ElementArithmetic in_double(op, ElementType::float64);
  const Element distance = in_double.subtract(in_double.cast(limit, type), in_double.cast(start, type));
  if (real_of(distance) && real_of(delta)) return range_length(*real_of(distance), *real_of(delta));
  const Element length = ceiling_of(in_double.divide(distance, delta));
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
  // The 16-bit floats are computed in a wider type.
  if (!has_contents(op) || (is_float(op.element(0)) && bit_width(op.element(0)) == 16)) return;
  // ONNX Runtime adds the step to the element before, and the spec multiplies it: floats may round apart.
  const ElementArithmetic arithmetic(op, op.element(0));
  Element last;
  fill_contents(op, shape, [&](const Index& index) {
    const Element before = std::exchange(last, {});
    last = index[0] == 0 ? start : arithmetic.add(before, delta);
    if (!is_float(op.element(0))) return last;
    const Element by_spec = arithmetic.add(start, arithmetic.multiply(Element::integer(index[0]), delta));
    return by_spec == last ? last : Element{};
  });
}

/// As in ONNX Runtime, each element is the one before it plus the step, with that sum's rounding.
template <class T>
Body range_in(Operands& operands) {
  return [count = operands.output_count(), start = operands.input<T>(0, 1), step = operands.input<T>(2, 1),
          output = operands.output<T>()](const Buffers& buffers) {
    T* out = output(buffers);
    out[0] = *start(buffers);
    for (int64_t index = 1; index < count; ++index) out[index] = add(out[index - 1], *step(buffers));
  };
}

Body range_kernel(Operands& operands) {
  ElementType element = operands.op.element(0);
  if (is_float(element) && bit_width(element) == 16) {
    element = element_attribute(operands.op, "stash_type", ElementType::float32);
    if (!is_float(element) || bit_width(element) < 32)
      throw CannotRun{"the op has no kernel for a stash_type of " + to_string(element)};
  }
  if (element == ElementType::float32) return range_in<float>(operands);
  return is_float(element) ? range_in<double>(operands) : range_in<int64_t>(operands);
}

}  // namespace

AxisRange shape_axes(const OpContext& op) {
  const int64_t rank = std::ssize(op.shape(0));
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = op.int_attribute(name, fallback);
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const size_t begin = bound("start", 0);
  return {begin, std::max(bound("end", rank), begin)};
}

OpList constant_ops() {
  static constexpr Op kOps[] = {
      {"Constant", constant, constant_kernel, Trait::none, Accepts::fixed_width},
      {"ConstantOfShape", constant_of_shape, constant_of_shape_kernel, Trait::moves_elements,
       Accepts::fixed_width},
      {"EyeLike", eye_like, eye_like_kernel, Trait::moves_elements},
      {"Shape", shape_of, stated_contents, Trait::reads_only_shape, Accepts::fixed_width},
      {"Size", size_of, stated_contents, Trait::reads_only_shape, Accepts::fixed_width},
      {"Range", range, range_kernel, Trait::exact},
  };
  return kOps;
}

}  // namespace shapewright
