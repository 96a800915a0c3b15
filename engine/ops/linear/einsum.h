// The equation of an `Einsum`, resolved against its operands.
#pragma once

#include <array>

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

/// An `Einsum` of two operands as a stack of matrix products.
struct EinsumProduct {
  /// Each operand is transposed by its order, and reshaped to its stack of matrices.
  std::array<std::vector<size_t>, 2> orders;
  std::array<Shape, 2> matrices;
  /// The product is reshaped to this, and transposed by that order.
  Shape result;
  std::vector<size_t> result_order;
};

/// Nothing if it has a diagonal, broadcasts, or sums over an axis that only one operand has.
std::optional<EinsumProduct> einsum_product(OpContext& op);

}  // namespace shapewright
