// The equation of an `Einsum`, resolved against its operands.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// Each letter, and each axis under the ellipsis, is a label: an index into `sizes`.
struct EinsumEquation {
  /// The label of each axis of each input. An axis of size 1 broadcasts; a repeated label is a diagonal.
  std::vector<std::vector<size_t>> inputs;
  /// The labels that are not here are summed over.
  std::vector<size_t> output;
  Shape sizes;
};

/// States the node's requirements too.
EinsumEquation einsum_equation(OpContext& op);

}  // namespace shapewright
