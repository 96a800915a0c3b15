#include "engine/runtime/cpu/windows.h"

#include <numeric>

#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

int64_t padded_extent(const WindowAxis& axis) {
  return max((axis.output - 1) * axis.stride + axis.reach(), axis.input + axis.pad_begin).offset();
}

}  // namespace

AxisOrder channels_last(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

View with_channels_first(const View& view) {
  AxisOrder order(view.layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return view.with(view.layout.permuted(order));
}

View with_channels_last(const View& view) {
  return view.with(view.layout.permuted(channels_last(view.layout.rank())));
}

bool are_usual(const WindowAxes& axes) {
  double padded = 1;
  double useful = 1;
  for (const WindowAxis& axis : axes) {
    const int64_t before = axis.pad_begin.offset();
    if (before < 0 || axis.kernel == 0 || std::max({before, axis.stride, axis.dilation}) > INT32_MAX)
      return false;
    padded *= static_cast<double>(padded_extent(axis));
    useful *= static_cast<double>((max(axis.input, axis.output) + axis.kernel).offset());
  }
  return padded <= 64 * useful && padded <= INT32_MAX;
}

View pad_for(SegmentBuilder& steps, const View& input, WindowAxes& axes, const View& fill) {
  Dims before{0, 0};
  Dims dims{input.dims()[0], input.dims()[1]};
  for (WindowAxis& axis : axes) {
    before.push_back(axis.pad_begin.offset());
    dims.push_back(padded_extent(axis));
    axis.input = dims.back();
    axis.pad_begin = axis.pad_end = 0;
  }
  return dims == input.dims() ? input : surrounded(steps, input, before, dims, fill);
}

Layout windows_of(const Layout& padded, const WindowAxes& axes) {
  Layout windows = padded.axes(0, 2);
  for (const bool is_tap : {true, false}) {
    for (size_t index = 2; const WindowAxis& axis : axes) {
      windows.dims.push_back((is_tap ? axis.kernel : axis.output).offset());
      windows.strides.push_back(padded.strides[index++] * (is_tap ? axis.dilation : axis.stride));
    }
  }
  return windows;
}

}  // namespace shapewright::exec
