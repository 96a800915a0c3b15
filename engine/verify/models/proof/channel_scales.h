// Weights that differ by a factor for each output channel, as after a normalisation was folded into them.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright::proof {

/// The float64 vector that turns `old_weights` into `weights`, within `kConstantTolerance`. `node` is a
/// `Conv`, a `ConvTranspose` or a product with a matrix.
std::optional<Tensor> channel_scales(const Node& node, const Tensor& old_weights, const Tensor& weights);

}  // namespace shapewright::proof
