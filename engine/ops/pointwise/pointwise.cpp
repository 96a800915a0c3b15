#include "engine/ops/pointwise/pointwise.h"

#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

void follow(OpContext& op, const Shape& shape, ElementType type, size_t count, const Formula& formula) {
  if (!formula || !has_contents(op)) return;
  std::vector<SmallTensor> inputs;
  for (size_t index = 0; index < count; ++index) {
    auto input = small_or_unknown_input(op, index);
    if (!input) return;
    inputs.push_back(std::move(*input));
  }
  const ElementArithmetic arithmetic(op, type);
  Contents operands(count);
  fill_contents(op, shape, [&](const Index& index) {
    for (size_t input = 0; input < count; ++input) operands[input] = inputs[input].at(index);
    return formula(arithmetic, operands);
  });
}

void unary(OpContext& op, ElementType result, const Formula& formula) {
  op.set_element(0, result);
  op.set_shape(0, op.shape(0));
  follow(op, op.shape(0), result, 1, formula);
}

void binary(OpContext& op, ElementType result, const Formula& formula) {
  op.set_element(0, result);
  // Before opset 7 the second operand was laid along any axes of the first.
  if (op.opset() < 7) return op.set_shape(0, op.shape(0));
  const Shape shape = broadcast(op, op.shape(0), op.shape(1));
  op.set_shape(0, shape);
  follow(op, shape, result, 2, formula);
}

eval::Body eval::map_curve(Operands& operands, Curve curve, double alpha, double beta) {
  const auto function = [=](double x) { return curve(x, alpha, beta); };
  if (operands.op.element(0) == ElementType::float32) return map_elements<float>(operands, function);
  return map_elements<double>(operands, function);
}

}  // namespace shapewright
