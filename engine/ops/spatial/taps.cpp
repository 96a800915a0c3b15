#include "engine/ops/spatial/taps.h"

#include <algorithm>

namespace shapewright::eval {

Taps::Taps(const WindowAxes& axes, bool transposed) {
  for (const WindowAxis& axis : axes) {
    const Expr extent = transposed ? axis.output : axis.input;
    const Expr windows = transposed ? axis.input : axis.output;
    axes_.push_back({extent.offset(), windows.offset(), axis.kernel.offset(), axis.stride, axis.dilation,
                     axis.pad_begin.offset(), axis.pad_end.offset()});
    windows_ = (windows_ * windows).offset();
    count_ = (count_ * axis.kernel).offset();
    image_size_ = (image_size_ * extent).offset();
  }
  std::ranges::reverse(axes_);
}

void Taps::locate(int64_t window, int64_t* offsets) const {
  if (count_ == 0) return;
  // The taps of the inner axes are repeated for each tap of the next outer one, last first, in place.
  offsets[0] = 0;
  int64_t inner = 1;
  int64_t stride = 1;
  for (const Axis& axis : axes_) {
    const int64_t first = window % axis.windows * axis.stride - axis.pad_begin;
    for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
      const int64_t index = first + tap * axis.dilation;
      const bool inside = index >= 0 && index < axis.extent;
      const int64_t offset = inside                               ? index * stride
                             : index < axis.extent + axis.pad_end ? kPadding
                                                                  : kPastPadding;
      std::transform(offsets, offsets + inner, offsets + tap * inner, [=](int64_t rest) {
        return inside && rest >= 0 ? offset + rest : std::min(offset, rest);
      });
    }
    window /= axis.windows;
    inner *= axis.kernel;
    stride *= axis.extent;
  }
}

}  // namespace shapewright::eval
