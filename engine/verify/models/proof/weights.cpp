#include "engine/verify/models/proof/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/verify/models/proof/sameness.h"

namespace shapewright::proof {

std::optional<Tensor> channel_scales(const Node& node, const Tensor& old_weights, const Tensor& weights) {
  const std::vector<int64_t>& dims = weights.dims;
  const bool is_convolution = node.op.starts_with("Conv");
  if (dims != old_weights.dims || weights.element != old_weights.element || weights.size() == 0 || (!is_convolution && dims.size() != 2))
    return std::nullopt;
  const int64_t* stated = node.attribute<int64_t>("group");
  const int64_t groups = node.is("ConvTranspose") && stated ? *stated : 1;
  const int64_t channels = node.is("Conv") ? dims[0] : dims[1] * groups;
  const int64_t taps = weights.size() / (dims[0] * dims[1]);
  // Calls `visit` with each weight's channel and place, until it fails.
  const auto for_each_weight = [&](const auto& visit) {
    for (int64_t row = 0, at = 0; row < dims[0]; ++row) {
      for (int64_t column = 0; column < dims[1]; ++column) {
        const int64_t channel = node.is("Conv") ? row : row / (dims[0] / groups) * dims[1] + column;
        for (const int64_t end = at + taps; at < end; ++at) {
          if (!visit(static_cast<size_t>(channel), at)) return false;
        }
      }
    }
    return true;
  };
  // A weight that is not normal has lost digits, so it neither gives a scale nor is held to one.
  constexpr double kLeastNormal = std::numeric_limits<float>::min();
  std::vector<double> scales(static_cast<size_t>(channels), std::nan(""));
  const auto fits = [&](size_t channel, int64_t at) {
    const double old_weight = old_weights.real(at);
    const double weight = weights.real(at);
    double& scale = scales[channel];
    if (std::isnan(scale) && std::abs(weight) >= kLeastNormal) scale = weight / old_weight;
    return std::isnan(scale) ? std::abs(weight) < kLeastNormal
                             : are_close(scale * old_weight, weight) ||
                                   std::abs(scale * old_weight - weight) < kLeastNormal;
  };
  if (!for_each_weight(fits)) return std::nullopt;
  for (double& scale : scales) scale = std::isnan(scale) ? 0 : scale;
  // Those that came before their channel's scale was known.
  if (!for_each_weight(fits)) return std::nullopt;
  return make_tensor(ElementType::float64, {channels}, std::as_bytes(std::span(scales)));
}

ChannelRun same_channels(const Node& node, const Tensor& old_weights, const Tensor& weights, int64_t channel) {
  const int64_t* groups = node.attribute<int64_t>("group");
  const size_t axis = node.is("Conv") ? 0 : 1;
  std::vector<int64_t> dims = old_weights.dims;
  if (dims.size() != weights.dims.size() || (node.op.starts_with("Conv") ? dims.size() < 2 : dims.size() != 2))
    return {};
  const int64_t old_channels = std::exchange(dims[axis], weights.dims[axis]);
  if (dims != weights.dims || weights.element != old_weights.element || weights.size() == 0 ||
      (groups && *groups != 1))
    return {};
  const int64_t rows = axis == 0 ? 1 : dims[0];
  const size_t width = weights.bytes.size() / static_cast<size_t>(rows * dims[axis]);
  const auto part = [&](const Tensor& data, int64_t row, int64_t at) {
    return data.bytes.subspan(static_cast<size_t>(row * data.dims[axis] + at) * width, width);
  };
  const auto are_same = [&](int64_t old_at, int64_t at) {
    int64_t row = 0;
    while (row < rows && std::ranges::equal(part(old_weights, row, old_at), part(weights, row, at))) ++row;
    return row == rows;
  };
  ChannelRun run;
  while (run.start < old_channels && !are_same(run.start, channel)) ++run.start;
  while (run.start + run.count < old_channels && channel + run.count < dims[axis] &&
         are_same(run.start + run.count, channel + run.count))
    ++run.count;
  return run;
}

}  // namespace shapewright::proof
