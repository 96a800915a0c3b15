// Matrix products.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The shape of NumPy's `matmul`, with its requirements. Where the inner dimension is 0, ONNX Runtime may
/// keep the batch dimensions of `left` without broadcasting them; every element is 0 then.
Shape matmul_shape(OpContext& op, const Shape& left, const Shape& right);

}  // namespace shapewright
