#include "engine/ops/spatial/phases.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {
namespace {

using Numbers = std::vector<int64_t>;

/// A stride above the kernel's length adds filters of zeros, and the weights may grow by at most this factor.
constexpr int64_t kMostGrowth = 16;

int64_t count_of(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

/// `[channels, filters of a group, taps...]` as `[filters * phases, channels of a group, taps of a
/// phase...]`.
Tensor by_phase(const Tensor& weights, int64_t groups, const Numbers& strides, const Numbers& taps) {
  const int64_t channels = weights.dims[0] / groups;
  const int64_t filters = weights.dims[1];
  const int64_t phases = count_of(strides);
  const int64_t window = count_of(taps);
  Numbers dims{groups * filters * phases, channels};
  dims.insert(dims.end(), taps.begin(), taps.end());
  const int64_t width = bit_width(weights.element) / 8;
  std::vector<std::byte> bytes(static_cast<size_t>(count_of(dims) * width));
  for (int64_t at = 0, count = weights.size(); at < count; ++at) {
    int64_t rest = at;
    int64_t phase = 0;
    int64_t tap = 0;
    int64_t later_phases = 1;
    int64_t later_taps = 1;
    for (size_t axis = strides.size(); axis-- > 0; rest /= weights.dims[2 + axis]) {
      const int64_t place = rest % weights.dims[2 + axis];
      phase += place % strides[axis] * later_phases;
      tap += (taps[axis] - 1 - place / strides[axis]) * later_taps;
      later_phases *= strides[axis];
      later_taps *= taps[axis];
    }
    const int64_t channel = rest / filters;
    const int64_t filter = channel / channels * filters + rest % filters;
    const int64_t to = ((filter * phases + phase) * channels + channel % channels) * window + tap;
    std::copy_n(weights.bytes.begin() + at * width, width, bytes.begin() + to * width);
  }
  return make_tensor(weights.element, std::move(dims), bytes);
}

}  // namespace

int64_t Phases::count() const { return count_of(strides); }

Tensor Phases::repeated(const Tensor& bias) const {
  const auto width = static_cast<size_t>(bit_width(bias.element) / 8);
  std::vector<std::byte> bytes;
  for (int64_t filter = 0; filter < bias.size() * count(); ++filter)
    std::ranges::copy(bias.bytes.subspan(static_cast<size_t>(filter / count()) * width, width),
                      std::back_inserter(bytes));
  return make_tensor(bias.element, {bias.size() * count()}, bytes);
}

Shape Phases::view(const Shape& convolved, size_t axis) const {
  const auto places = std::span(convolved).subspan(2);
  const int64_t later = count_of(std::span(strides).subspan(axis + 1));
  return {convolved[0] * (convolved[1].offset() / later / strides[axis]), strides[axis],
          product(places.first(axis + 1)), product(places.subspan(axis + 1)) * later};
}

Shape Phases::interleaved(const Shape& convolved) const {
  Shape shape = convolved;
  shape[1] = convolved[1].offset() / count();
  for (size_t axis = 0; axis < strides.size(); ++axis) shape[2 + axis] *= strides[axis];
  return shape;
}

std::optional<Phases> phases_of(OpContext& op, const Tensor& weights) {
  const int64_t groups = op.int_attribute("group", 1);
  if (weights.bytes.empty() || weights.dims.size() < 3 || groups < 1 || weights.dims[0] % groups != 0)
    return std::nullopt;
  if (op.has_attribute("output_shape"))
    return std::nullopt;  // ONNX Runtime refuses some that the spec allows
  Phases phases;
  Numbers taps;
  Numbers after;
  int64_t growth = 1;
  for (const WindowAxis& axis : transposed_convolution_axes(op, op.shape(0), op.shape(1))) {
    const int64_t kernel = axis.kernel.offset();
    const auto beyond = (axis.pad_begin + axis.output - axis.input * axis.stride).constant();
    const auto start = axis.pad_begin.constant();
    if (axis.dilation != 1 || !beyond || !start || *start < 0 || axis.stride > kMostGrowth * kernel / growth)
      return std::nullopt;
    growth *= std::max<int64_t>(axis.stride / kernel, 1);
    taps.push_back((kernel + axis.stride - 1) / axis.stride);
    after.push_back((std::max<int64_t>(*beyond, 0) + axis.stride - 1) / axis.stride);
    phases.pads.push_back(taps.back() - 1);
    phases.strides.push_back(axis.stride);
    phases.starts.push_back(*start);
  }
  phases.pads.insert(phases.pads.end(), after.begin(), after.end());
  phases.weights = by_phase(weights, groups, phases.strides, taps);
  return phases;
}

}  // namespace shapewright
