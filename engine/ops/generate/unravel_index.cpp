// `UnravelIndex(indices, dims)`: NumPy's `unravel_index`, with the coordinates stacked on a new first axis.
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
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

}  // namespace

void add_unravel_index_ops(OpRegistry& ops) { ops.add("UnravelIndex", unravel_index, kOwnDomain); }

}  // namespace shapewright
