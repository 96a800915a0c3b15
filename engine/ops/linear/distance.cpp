// `CDist`: the distance between each row of one matrix and each row of another.
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void pairwise_distances(OpContext& op) {
  op.set_element(0, shared_element(op));
  const Shape left = shape_of_rank(op, 0, 2);
  const Shape right = shape_of_rank(op, 1, 2);
  op.require_equal(left[1], right[1], "the lengths of the rows");
  op.set_shape(0, {left[0], right[0]});
}

}  // namespace

void add_distance_ops(OpRegistry& ops) { ops.add("CDist", pairwise_distances, kMicrosoftDomain); }

}  // namespace shapewright
