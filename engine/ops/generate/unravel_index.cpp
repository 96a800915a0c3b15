// `UnravelIndex(indices, dims)`: NumPy's `unravel_index`, with the coordinates stacked on a new first axis.
#include <fmt/core.h>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

void unravel_index(OpContext& op) {
  op.set_element(0, op.element(0));
  for (const ElementType element : {op.element(0), op.element(1)}) {
    if (element != ElementType::unknown && !is_integer(element))
      throw CannotRun{"its inputs must be integers"};
  }
  Shape shape = op.shape(0, 0, 1);
  shape.insert(shape.begin(), shape_of_rank(op, 1, 1)[0]);
  op.require(gt(shape[0], 0), "it has no dimensions to unravel into");
  op.set_shape(0, shape);
}

Body unravel_index_kernel(Operands& operands) {
  return [count = operands.count(0), rank = operands.count(1), indices = operands.input<int64_t>(0),
          sizes = operands.input<int64_t>(1), output = operands.output<int64_t>()](const Buffers& buffers) {
    const std::span dims(sizes(buffers), rank);
    int64_t* out = output(buffers);
    for (int64_t entry = 0; entry < count; ++entry) {
      int64_t rest = indices(buffers)[entry];
      int64_t axis = rank;
      for (; axis > 0 && rest >= 0 && dims[axis - 1] > 0; rest /= dims[axis]) {
        --axis;
        out[axis * count + entry] = rest % dims[axis];
      }
      if (axis == 0 && rest == 0) continue;
      throw CannotRun{fmt::format("index {} is out of range for shape {}", indices(buffers)[entry],
                                  to_string(Shape(dims.begin(), dims.end())))};
    }
  };
}

}  // namespace

OpList unravel_index_ops() {
  static constexpr Op kOps[] = {
      {"shapewright.UnravelIndex", unravel_index, unravel_index_kernel},
  };
  return kOps;
}

}  // namespace shapewright
