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

class ConcreteContext;

struct ResizeTap {
  int64_t index;
  double weight;
};

/// Every mode is separable, so the axes are resampled one after another.
struct ResizePass {
  size_t axis;
  /// What makes each output index. Nothing if it is extrapolated.
  std::vector<std::vector<ResizeTap>> taps;
};

/// For a node that has been defined, and whose input is not empty.
std::vector<ResizePass> resize_passes(ConcreteContext& op);
inline float extrapolated_value(const OpContext& op) { return op.float_attribute("extrapolation_value", 0); }

}  // namespace shapewright
