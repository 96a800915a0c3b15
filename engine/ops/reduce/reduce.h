// The parameters of the reductions at any opset, for their definitions and their kernels.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// For each axis of input 0, whether a `Reduce*`, `ArgMax` or `ArgMin` node reduces it. None is reduced
/// under `noop_with_empty_axes`. Undetermined if the axes are not constant.
std::vector<bool> reduced_axes(const OpContext& op);

/// How `CumSum` or `CumProd` runs along its axis.
struct Accumulation {
  size_t axis;
  bool exclusive;
  bool reverse;
};
/// Nothing if the axis is not a constant in range, which ONNX Runtime allows of an empty input.
std::optional<Accumulation> accumulation(const OpContext& op);

}  // namespace shapewright
