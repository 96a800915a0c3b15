#include "engine/runtime/cpu/operands.h"

#include <fmt/core.h>

#include "engine/runtime/cpu/program.h"

namespace shapewright::exec {

View zero_of(SegmentBuilder& steps, ElementType element) {
  const std::array<std::byte, 16> zero{};
  return steps.fixed(make_tensor(element, {}, std::span(zero).first(bit_width(element) / 8)));
}

View sized(SegmentBuilder& steps, const View& view, const Dims& dims) {
  if (view.size() == element_count(dims)) return steps.reshaped(view, dims);
  const auto text = [](const Dims& list) { return to_string(Shape(list.begin(), list.end())); };
  throw CannotRun{fmt::format("an operand is {}, where {} is needed", text(view.dims()), text(dims))};
}

View sized_input(Lowering& node, size_t index, const Dims& dims) {
  return sized(node.steps, node.input(index), dims);
}

std::optional<View> optional_input(Lowering& node, size_t index, const Dims& dims) {
  return node.op.has_input(index) ? std::optional(sized_input(node, index, dims)) : std::nullopt;
}

View along_axis(SegmentBuilder& steps, const View& numbers, const Dims& dims, size_t axis) {
  if (numbers.size() == 1) return steps.reshaped(numbers, {});
  Dims own(dims.size() - axis, 1);
  own.at(0) = dims.at(axis);
  return sized(steps, numbers, own);
}

bool set_result(Lowering& node, const View& view, size_t index) {
  if (!node.op.has_output(index)) return true;
  const View typed = converted(node.steps, view, node.op.results()[index].type.element);
  node.set_output(index, sized(node.steps, typed, node.op.output_dims(index)));
  return true;
}

void refuse_inputs(const Lowering& node, std::initializer_list<size_t> indices) {
  for (const size_t index : indices) {
    if (node.op.has_input(index)) throw CannotRun{fmt::format("it has no kernel that takes input {}", index)};
  }
}

void refuse_attributes(const Lowering& node, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (node.op.int_attribute(name, 0) != 0)
      throw CannotRun{fmt::format("it has no kernel for attribute '{}'", name)};
  }
}

}  // namespace shapewright::exec
