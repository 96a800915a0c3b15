// Ops that draw random numbers. Only a `Dropout` that drops nothing can be run.
#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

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

/// Before opset 12, ONNX Runtime's mask is all zeros.
Body dropout_kernel(Operands& operands) {
  const Body mask = [count = operands.count(0), kept = operands.op.opset() >= 12,
                     ratio = operands.optional_input<double>(1, 1),
                     training = operands.optional_input<Flag>(2, 1),
                     output = operands.output<Flag>(1)](const Buffers& buffers) {
    if (training && *training(buffers) != 0 && (!ratio || *ratio(buffers) != 0))
      throw CannotRun{"it has no kernel for dropping at random"};
    if (output) std::fill_n(output(buffers), count, kept ? 1 : 0);
  };
  return operands.op.has_output(0) ? in_turn({mask, copy_input(operands)}) : mask;
}

}  // namespace

OpList random_ops() {
  static constexpr Op kOps[] = {
      {"RandomNormal", random_of_shape, nullptr, Trait::random},
      {"RandomUniform", random_of_shape, nullptr, Trait::random},
      {"Bernoulli", random_like, nullptr, Trait::random},
      {"RandomNormalLike", random_like, nullptr, Trait::random},
      {"RandomUniformLike", random_like, nullptr, Trait::random},
      {"Multinomial", multinomial, nullptr, Trait::random},
      {"Dropout", dropout, dropout_kernel, Trait::random},
  };
  return kOps;
}

}  // namespace shapewright
