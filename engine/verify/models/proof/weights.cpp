#include "engine/verify/models/proof/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/verify/models/proof/sameness.h"

namespace shapewright::proof {

namespace {

constexpr double kLeastNormal = std::numeric_limits<float>::min();

/// The output channels of the weights of a node. There are none unless it is a convolution or has a matrix.
class Channels {
 public:
  Channels(const Node& node, const Tensor& weights) : dims_(weights.dims), are_rows_(node.is("Conv")) {
    const int64_t* stated = node.attribute<int64_t>("group");
    groups_ = node.is("ConvTranspose") && stated ? *stated : 1;
    if (weights.size() == 0 || (node.op.starts_with("Conv") ? dims_.size() < 2 : dims_.size() != 2)) return;
    count_ = are_rows_ ? dims_[0] : dims_[1] * groups_;
    taps_ = weights.size() / (dims_[0] * dims_[1]);
  }

  int64_t count() const { return count_; }

  /// Calls `visit` with each weight's channel and place, until it fails.
  template <class Visit>
  bool all_of(const Visit& visit) const {
    for (int64_t row = 0, at = 0; row < dims_[0]; ++row) {
      for (int64_t column = 0; column < dims_[1]; ++column) {
        const int64_t channel = are_rows_ ? row : row / (dims_[0] / groups_) * dims_[1] + column;
        for (const int64_t end = at + taps_; at < end; ++at) {
          if (!visit(static_cast<size_t>(channel), at)) return false;
        }
      }
    }
    return true;
  }

 private:
  const std::vector<int64_t>& dims_;
  bool are_rows_;
  int64_t groups_ = 1;
  int64_t count_ = 0;
  int64_t taps_ = 0;
};

Tensor vector_of(const std::vector<double>& numbers) {
  return make_tensor(ElementType::float64, {std::ssize(numbers)}, std::as_bytes(std::span(numbers)));
}

}  // namespace

std::optional<Tensor> live_channels(const Node& node, const Tensor& weights) {
  const Channels channels(node, weights);
  std::vector<double> are_live(static_cast<size_t>(channels.count()), 0);
  int64_t dead = channels.count();
  const auto leaves_any_dead = [&](size_t channel, int64_t at) {
    if (are_live[channel] != 0 || std::abs(weights.real(at)) < kLeastNormal) return true;
    are_live[channel] = 1;
    return --dead > 0;
  };
  return dead > 0 && channels.all_of(leaves_any_dead) ? std::optional(vector_of(are_live)) : std::nullopt;
}

std::optional<Tensor> channel_scales(const Node& node, const Tensor& old_weights, const Tensor& weights) {
  const Channels channels(node, weights);
  if (weights.dims != old_weights.dims || weights.element != old_weights.element || channels.count() == 0)
    return std::nullopt;
  // A weight that is not normal has lost digits, so it neither gives a scale nor is held to one.
  std::vector<double> scales(static_cast<size_t>(channels.count()), std::nan(""));
  const auto fits = [&](size_t channel, int64_t at) {
    const double old_weight = old_weights.real(at);
    const double weight = weights.real(at);
    double& scale = scales[channel];
    if (std::isnan(scale) && std::abs(weight) >= kLeastNormal) scale = weight / old_weight;
    return std::isnan(scale) ? std::abs(weight) < kLeastNormal
                             : are_close(scale * old_weight, weight) ||
                                   std::abs(scale * old_weight - weight) < kLeastNormal;
  };
  if (!channels.all_of(fits)) return std::nullopt;
  for (double& scale : scales) scale = std::isnan(scale) ? 0 : scale;
  // Those that came before their channel's scale was known.
  if (!channels.all_of(fits)) return std::nullopt;
  return vector_of(scales);
}

ChannelRun same_channels(const Node& node, const Tensor& old_weights, const Tensor& weights,
                         int64_t channel) {
  const int64_t* groups = node.attribute<int64_t>("group");
  const size_t axis = node.is("Conv") ? 0 : 1;
  std::vector<int64_t> dims = old_weights.dims;
  if (dims.size() != weights.dims.size() ||
      (node.op.starts_with("Conv") ? dims.size() < 2 : dims.size() != 2))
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
