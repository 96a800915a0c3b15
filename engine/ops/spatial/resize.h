// The geometry of `Resize` and `Upsample`, from scales or from sizes, at any opset.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

struct ResizeGeometry {
  Shape output;
  /// For each axis, the scale that the coordinate transformation uses. 0 where it is not a constant, which
  /// never happens in the executor.
  std::vector<float> scales;
  /// The axes that `roi`, `scales` and `sizes` speak of, counted from 0.
  std::vector<size_t> axes;
};

/// States the node's requirements too.
ResizeGeometry resize_geometry(OpContext& op);

}  // namespace shapewright
