#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {

std::optional<Dims> padded_dims(Dims leading, const WindowAxes& axes, bool by_strides) {
  double padded = 1;
  double useful = 1;
  for (const WindowAxis& axis : axes) {
    const int64_t before = axis.pad_begin.offset();
    if (before < 0 || axis.kernel == 0 || std::max({before, axis.stride, axis.dilation}) > INT32_MAX)
      return std::nullopt;
    const int64_t reach = max((axis.output - 1) * axis.stride + axis.reach(), axis.input + before).offset();
    leading.push_back(by_strides ? (reach + axis.stride - 1) / axis.stride * axis.stride : reach);
    padded *= static_cast<double>(leading.back());
    useful *= static_cast<double>((max(axis.input, axis.output) + axis.kernel).offset());
  }
  return padded > 64 * useful ? std::nullopt : std::optional(leading);
}

Layout without_padding(Layout padded, const WindowAxes& axes) {
  for (size_t index = 2; const WindowAxis& axis : axes)
    padded = padded.sliced(index++, axis.pad_begin.offset(), axis.input.offset());
  return padded;
}

View with_padding(SegmentBuilder& steps, const View& input, const WindowAxes& axes, const Dims& dims,
                  float fill) {
  if (dims == input.dims()) return input;
  View padded = steps.temporary(input.element, dims);
  steps.copy(padded, steps.scalar(fill));
  steps.copy(padded.with(without_padding(padded.layout, axes)), input);
  return padded;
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
