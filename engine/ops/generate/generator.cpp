// Ops that make a tensor from a shape alone: random numbers, random masks and the identity matrix.
#include <algorithm>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void random_of_shape(OpContext& op) {
  const auto dims = op.ints_attribute("shape");
  if (!dims || std::ranges::any_of(*dims, [](int64_t dim) { return dim < 0; })) {
    throw CannotRun{"attribute 'shape' must be a list of sizes"};
  }
  op.set_tensor(0, element_attribute(op, "dtype", ElementType::float32), {dims->begin(), dims->end()});
}

void random_like(OpContext& op) {
  op.set_type(0, Type::tensor(element_attribute(op, "dtype", op.element(0)), op.type(0).shape));
}

void multinomial(OpContext& op) {
  op.set_tensor(0, element_attribute(op, "dtype", ElementType::int32),
                {shape_of_rank(op, 0, 2)[0], positive_attribute(op, "sample_size", 1)});
}

void dropout(OpContext& op) {
  like_first_input(op);
  op.set_type(1, Type::tensor(op.opset() >= 10 ? ElementType::boolean : op.element(0), op.type(0).shape));
}

void eye_like(OpContext& op) {
  op.set_tensor(0, element_attribute(op, "dtype", op.element(0)), shape_of_rank(op, 0, 2));
}

}  // namespace

void add_generator_ops(OpRegistry& ops) {
  ops.add_all({"RandomNormal", "RandomUniform"}, random_of_shape);
  ops.add_all({"Bernoulli", "RandomNormalLike", "RandomUniformLike"}, random_like);
  ops.add("Multinomial", multinomial);
  ops.add("Dropout", dropout);
  ops.add("EyeLike", eye_like);
}

}  // namespace shapewright
