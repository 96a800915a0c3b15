// The parameters of the reductions at any opset, for their definitions and their kernels.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// For each axis of input 0, whether a `Reduce*`, `ArgMax` or `ArgMin` node reduces it. None is reduced
/// under `noop_with_empty_axes`. Undetermined if the axes are not constant.
std::vector<bool> reduced_axes(const OpContext& op);
/// Whether the reduced axes stay, with length 1.
bool keeps_axes(const OpContext& op);

struct ArgReduction {
  size_t axis;  // 0 for a scalar
  bool largest;
  bool takes_last;  // of equal elements
};
ArgReduction arg_reduction(const OpContext& op);

/// How `CumSum` or `CumProd` runs along its axis.
struct Accumulation {
  size_t axis;
  bool exclusive;
  bool reverse;
};
/// Nothing if the axis is not a constant in range, which ONNX Runtime allows of an empty input.
std::optional<Accumulation> accumulation(const OpContext& op);

}  // namespace shapewright
