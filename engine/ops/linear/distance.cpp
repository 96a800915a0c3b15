// `CDist`: the distance between each row of one matrix and each row of another.
#include <cmath>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

void pairwise_distances(OpContext& op) {
  op.set_element(0, shared_element(op));
  const Shape left = shape_of_rank(op, 0, 2);
  const Shape right = shape_of_rank(op, 1, 2);
  op.require_equal(left[1], right[1], "the lengths of the rows");
  op.set_shape(0, {left[0], right[0]});
}

Body pairwise_distances_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const int64_t depth = operands.count(0) / dims[0];
  const bool root = choice_attribute(operands.op, "metric", {"sqeuclidean", "euclidean"}) == 1;
  return [=, left = operands.input<double>(0), right = operands.input<double>(1, dims[1] * depth),
          output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t pair = 0; pair < dims[0] * dims[1]; ++pair) {
      const double* a = left(buffers) + pair / dims[1] * depth;
      const double* b = right(buffers) + pair % dims[1] * depth;
      double sum = 0;
      for (int64_t at = 0; at < depth; ++at) sum += (a[at] - b[at]) * (a[at] - b[at]);
      output(buffers)[pair] = root ? std::sqrt(sum) : sum;
    }
  };
}

}  // namespace

OpList distance_ops() {
  static constexpr Op kOps[] = {
      {"com.microsoft.CDist", pairwise_distances, pairwise_distances_kernel},
  };
  return kOps;
}

}  // namespace shapewright
