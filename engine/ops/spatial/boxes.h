// The arithmetic of `NonMaxSuppression` and `RoiAlign`. It is constexpr so that nvcc compiles it for the
// device.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace shapewright {

class OpContext;

bool has_centered_boxes(const OpContext& op);

/// What a box covers of one axis.
struct BoxSide {
  constexpr BoxSide(const float* box, int axis, bool centered) {
    const float a = box[axis];
    const float b = box[axis + 2];
    low = centered ? a - b / 2 : std::min(a, b);
    high = centered ? a + b / 2 : std::max(a, b);
  }
  constexpr float length() const { return high - low; }
  constexpr float shared_with(const BoxSide& other) const {
    return std::min(high, other.high) - std::max(low, other.low);
  }

  float low = 0;
  float high = 0;
};

/// In float32, so that a ratio at the threshold falls as it does in ONNX Runtime.
constexpr bool overlap_exceeds(const float* a, const float* b, bool centered, float threshold) {
  const BoxSide a_first(a, 0, centered);
  const BoxSide a_second(a, 1, centered);
  const BoxSide b_first(b, 0, centered);
  const BoxSide b_second(b, 1, centered);
  if (a_first.shared_with(b_first) <= 0 || a_second.shared_with(b_second) <= 0) return false;
  const float shared = a_first.shared_with(b_first) * a_second.shared_with(b_second);
  return shared / (a_first.length() * a_second.length() + b_first.length() * b_second.length() - shared) >
         threshold;
}

struct RoiAttributes {
  explicit RoiAttributes(const OpContext& op);
  bool is_half_pixel;
  bool is_average;
  int64_t samples;
  float scale;
};

struct RoiAxis {
  /// A box that needs more samples than this in one bin is far larger than any image.
  static constexpr int64_t kMostSamples = 1 << 14;

  /// The two elements around a sample.
  template <class Real>
  struct Pair {
    bool is_near;  // at most one element outside the image
    int64_t low;
    int64_t high;
    Real fraction;
  };

  constexpr RoiAxis(float from, float to, int64_t bins, const RoiAttributes& form)
      : start(from * form.scale - (form.is_half_pixel ? 0.5F : 0)) {
    const float length = to * form.scale - (form.is_half_pixel ? 0.5F : 0) - start;
    bin = (form.is_half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    const float wanted = form.samples > 0 ? static_cast<float>(form.samples) : bin;
    is_valid = wanted <= kMostSamples;  // false for NaN
    if (!is_valid || wanted <= 0) return;
    samples = static_cast<int64_t>(wanted);
    if (static_cast<float>(samples) < wanted) ++samples;
  }

  template <class Real>
  constexpr Pair<Real> around(int64_t of_bin, int64_t sample, int64_t extent) const {
    const float at = start + static_cast<float>(of_bin) * bin +
                     (static_cast<float>(sample) + 0.5F) * bin / static_cast<float>(samples);
    const bool is_near = at >= -1 && at <= static_cast<float>(extent);  // false for NaN
    if (!is_near || extent == 0) return {};
    const int64_t low = std::clamp<int64_t>(static_cast<int64_t>(at), 0, extent - 1);
    const Real fraction = at < 0 || low == extent - 1 ? 0 : static_cast<Real>(at) - static_cast<Real>(low);
    return {true, low, std::min(low + 1, extent - 1), fraction};
  }

  float start;
  float bin = 0;
  int64_t samples = 0;
  bool is_valid = false;
};

/// One bin of a box, over `image(offset)`. ONNX's maximum is over the weighted corners, not over the
/// interpolated samples.
template <class Real, class Image>
constexpr Real pool_bin(const Image& image, int64_t height, int64_t width, const RoiAxis& rows, int64_t row,
                        const RoiAxis& columns, int64_t column, bool is_average) {
  const int64_t samples = rows.samples * columns.samples;
  Real result = is_average || samples == 0 ? 0 : -std::numeric_limits<Real>::infinity();
  for (int64_t down = 0; down < rows.samples; ++down) {
    const auto y = rows.around<Real>(row, down, height);
    for (int64_t across = 0; across < columns.samples; ++across) {
      const auto x = columns.around<Real>(column, across, width);
      for (int corner = 0; corner < 4; ++corner) {
        const bool is_low = corner < 2;
        const bool is_left = corner % 2 == 0;
        const Real weight = (is_low ? 1 - y.fraction : y.fraction) * (is_left ? 1 - x.fraction : x.fraction);
        const int64_t offset = (is_low ? y.low : y.high) * width + (is_left ? x.low : x.high);
        const Real term = y.is_near && x.is_near ? weight * image(offset) : 0;
        result = is_average ? result + term / static_cast<Real>(samples) : std::max(result, term);
      }
    }
  }
  return result;
}

}  // namespace shapewright
