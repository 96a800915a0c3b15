// Matrix products in float32, of operands that are floats or packed weights.
#pragma once

#include "engine/runtime/cpu/simd/product.h"
#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// A right operand as panels, one after the other.
struct Panelled {
  View bytes;
  PanelFormat format;
  int64_t depth;
  int64_t columns;
};

/// How a kernel sees a tensor of its node.
using Arrangement = std::function<View(SegmentBuilder&, const View&)>;

/// The panels of a matrix, in float16 if that is its type and otherwise in float32.
View add_panels(SegmentBuilder& steps, View matrix);

Dims product_dims(const View& a, const View& b);

// Each returns the product as dense float32. The leading axes of the operands broadcast.
View add_product(SegmentBuilder& steps, View a, View b);
View add_product(SegmentBuilder& steps, View a, const Panelled& b);
/// The right operand is `arrange` of a node's, a matrix of `dims`. If that is a weight, it is packed once.
View add_product(Lowering& node, const View& a, Binding& operand, const Dims& dims,
                 const Arrangement& arrange);

}  // namespace shapewright::exec
