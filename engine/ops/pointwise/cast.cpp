// Ops that change the element type.
#include <fmt/core.h>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/pointwise/pointwise.h"

namespace shapewright {

using namespace eval;

namespace {

void cast_to(OpContext& op, ElementType to) {
  const ElementType from = op.element(0);
  if (from != to || to == ElementType::unknown) {
    return unary(op, to, [&](Math math, Elements x) { return math.cast(x[0], from); });
  }
  unary(op, to, nullptr);
  op.set_movement(0, {});
}

ElementType target_element(const OpContext& op) {
  const int64_t to = op.int_attribute("to");
  if (to <= 0 || to > INT32_MAX) throw CannotRun{fmt::format("{} is not an element type", to)};
  return static_cast<ElementType>(to);
}

void bit_cast(OpContext& op) {
  const ElementType to = target_element(op);
  if (bit_width(op.element(0)) != 0 && bit_width(to) != 0 && bit_width(op.element(0)) != bit_width(to)) {
    throw CannotRun{fmt::format("{} and {} differ in width", to_string(op.element(0)), to_string(to))};
  }
  unary(op, to, nullptr);
}

Body copy_bits(Operands& operands) {
  const size_t size = byte_size(operands.output_element(), operands.output_dims());
  if (size != byte_size(operands.op.element(0), operands.dims(0)))
    throw CannotRun{"its types differ in width"};
  return [=](const Buffers& buffers) { std::memcpy(buffers.outputs[0], buffers.inputs[0], size); };
}

Body cast_kernel(Operands& operands) {
  const ElementType from = operands.op.element(0);
  const ElementType to = operands.output_element();
  if (from == to) return copy_bits(operands);
  return [=, count = operands.count(0), rounding = operands.rounding()](const Buffers& buffers) {
    convert(buffers.inputs[0], from, buffers.outputs[0], to, count, rounding);
  };
}

}  // namespace

OpList cast_ops() {
  static constexpr Op kOps[] = {
      {"Cast", [](OpContext& op) { cast_to(op, target_element(op)); }, cast_kernel,
       Trait::pointwise | Trait::exact | Trait::monotone},
      // It is not pointwise, as its second input does not broadcast.
      {"CastLike", [](OpContext& op) { cast_to(op, op.element(1)); }, cast_kernel,
       Trait::exact | Trait::monotone},
      {"BitCast", bit_cast, copy_bits, Trait::pointwise, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
