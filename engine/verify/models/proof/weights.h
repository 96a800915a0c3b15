// How the weights of two products are related, output channel by output channel.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright::proof {

/// The float64 vector that turns `old_weights` into `weights`, within `kConstantTolerance`. `node` is a
/// `Conv`, a `ConvTranspose` or a product with a matrix.
std::optional<Tensor> channel_scales(const Node& node, const Tensor& old_weights, const Tensor& weights);

/// A float64 vector with 0 for each channel whose weights are all 0 or subnormal, and 1 for the others.
/// Nothing if there is no such channel.
std::optional<Tensor> live_channels(const Node& node, const Tensor& weights);

struct ChannelRun {
  int64_t start = 0;
  int64_t count = 0;
};

/// The channels of `old_weights` that are, bit for bit, those of `weights` from `channel` on. There are none
/// if a channel of `node` does not read all of its input.
ChannelRun same_channels(const Node& node, const Tensor& old_weights, const Tensor& weights, int64_t channel);

}  // namespace shapewright::proof
