#include "engine/adapt/opset/conversion.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/error.h"
#include "engine/ops/symbolic/contents.h"

namespace shapewright {

Value* Conversion::input(size_t index) const {
  if (!has_input(index)) throw Inexpressible{fmt::format("it has no input {}", index)};
  return node.inputs[index];
}

ElementType Conversion::element(size_t index) const {
  if (input(index)->type.element != ElementType::unknown) return input(index)->type.element;
  throw Inexpressible{fmt::format("the type of '{}' is not known", printable(input(index)->name))};
}

const Shape& Conversion::shape(size_t index) const {
  if (input(index)->type.shape) return *input(index)->type.shape;
  throw Inexpressible{fmt::format("the rank of '{}' is not known", printable(input(index)->name))};
}

int64_t Conversion::extent(size_t index, int64_t axis) const {
  const int64_t place = axis < 0 ? axis + rank(index) : axis;
  if (place >= 0 && place < rank(index) && shape(index)[place].is_constant())
    return shape(index)[place].offset();
  throw Inexpressible{fmt::format("axis {} of '{}' has no fixed size", axis, printable(input(index)->name))};
}

Integers Conversion::constant_integers(size_t index, const char* what) const {
  const Value& operand = *input(index);
  const auto contents = operand.constant ? contents_of(*operand.constant) : operand.contents;
  const auto listed = contents ? integers_of(*contents) : std::nullopt;
  if (auto numbers = listed ? constants_of(*listed) : std::nullopt) return std::move(*numbers);
  throw Inexpressible{fmt::format("{} must be constant there", what)};
}

std::vector<float> Conversion::constant_floats(size_t index, const char* what) const {
  const Tensor* data = input(index)->constant.get();
  if (!data || !is_readable(data->element))
    throw Inexpressible{fmt::format("{} must be constant there", what)};
  std::vector<float> numbers;
  for (int64_t place = 0; place < data->size(); ++place) {
    numbers.push_back(static_cast<float>(data->real(place)));
    if (numbers.back() != data->real(place))
      throw Inexpressible{fmt::format("{} must be exact in float32 there", what)};
  }
  return numbers;
}

void Conversion::keep_inputs(size_t count) {
  set_inputs(node, std::vector(node.inputs.begin(), node.inputs.begin() + static_cast<ptrdiff_t>(std::min(
                                                                              count, node.inputs.size()))));
}

void Conversion::replace_by(Value* result, size_t output) {
  if (output > 0) {
    if (!has_output(output)) return;
    Node& copy = *add("Identity", {result})->producer;
    copy.outputs[0] = std::exchange(node.outputs[output], nullptr);
    copy.outputs[0]->producer = &copy;
    return;
  }
  become(node, "Identity", *result);
  node.outputs.resize(1);
}

void Conversion::follow_by(size_t output, const char* op, std::vector<Value*> operands,
                           std::vector<Attribute> attributes) {
  Node& next = *add(op, {}, std::move(attributes))->producer;
  std::swap(next.outputs[0], node.outputs[output]);
  next.outputs[0]->producer = &next;
  node.outputs[output]->producer = &node;
  operands.insert(operands.begin(), node.outputs[output]);
  set_inputs(next, operands);
  const auto after = std::next(node.position);
  move_node(next, *node.region, after == node.region->nodes.end() ? nullptr : *after);
}

Value* Conversion::with_axes(const char* op, Value* data, const Integers& axes, int64_t since) {
  return to < since ? add(op, {data}, {{"axes", axes}}) : add(op, {data, integers(axes)});
}

Value* Conversion::reduce(const char* op, Value* data, const Integers& axes) {
  return with_axes(op, data, axes, op == std::string_view("ReduceSum") ? 13 : 18);
}

Value* Conversion::unsqueeze(Value* data, const Integers& axes) {
  return with_axes("Unsqueeze", data, axes, 13);
}

Value* Conversion::slice(Value* data, int64_t axis, int64_t start, int64_t end) {
  if (to < 10)
    return add("Slice", {data},
               {{"starts", Integers{start}}, {"ends", Integers{end}}, {"axes", Integers{axis}}});
  return add("Slice", {data, integers({start}), integers({end}), integers({axis})});
}

Value* Conversion::positions(Value* count) {
  if (to >= 11) return add("Range", {integer(0), count, integer(1)});
  const auto one = std::make_shared<const Tensor>(make_integer_tensor(ElementType::int64, {1}, Integers{1}));
  return reshape(add("NonZero", {add("ConstantOfShape", {reshape(count, {1})}, {{"value", one}})}), {-1});
}

}  // namespace shapewright
