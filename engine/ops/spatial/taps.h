// Which elements of an image each window of a convolution or a pool covers.
#pragma once

#include "engine/ops/concrete/walk.h"
#include "engine/ops/spatial/sliding_window.h"

namespace shapewright::eval {

class Taps {
 public:
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kPastPadding = -2;

  /// If `transposed`, the windows lie over the output.
  explicit Taps(const WindowAxes& axes, bool transposed = false);

  int64_t windows() const { return windows_; }
  /// The taps in one window.
  int64_t count() const { return count_; }
  int64_t image_size() const { return image_size_; }

  /// Writes `count()` entries: each tap's offset in the image, or one of the negative constants.
  void locate(int64_t window, int64_t* offsets) const;

 private:
  struct Axis {
    int64_t extent;
    int64_t windows;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
    int64_t pad_end;
  };

  std::vector<Axis> axes_;  // innermost first
  int64_t windows_ = 1;
  int64_t count_ = 1;
  int64_t image_size_ = 1;
};

}  // namespace shapewright::eval
