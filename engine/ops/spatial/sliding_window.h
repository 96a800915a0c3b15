// The geometry of convolutions and pools: their attributes, resolved for each spatial axis.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// Tap `t` of window `w` is at `w * stride + t * dilation - pad_begin`. A convolution or pool has `output`
/// windows over its input; a transposed convolution has `input` windows over its output.
struct WindowAxis {
  Expr input;
  Expr kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// `auto_pad` is resolved, and may make these negative. With `ceil_mode` a window may pass `pad_end`.
  Expr pad_begin;
  Expr pad_end;
  Expr output;

  /// From the first tap to the last, inclusive.
  Expr reach() const { return (kernel - 1) * dilation + 1; }
};

using WindowAxes = std::vector<WindowAxis>;

// Each takes the whole shapes, channels first, and states the node's requirements of the spatial axes.
WindowAxes convolution_axes(OpContext& op, const Shape& input, const Shape& weights);
WindowAxes transposed_convolution_axes(OpContext& op, const Shape& input, const Shape& weights);
WindowAxes pooling_axes(OpContext& op, const Shape& input);

/// `strides`, `dilations` and `pads` as the node states them; `output` is not set.
WindowAxes stated_axes(const OpContext& op, std::span<const Expr> extents, std::span<const Expr> kernel);
/// The attribute `kernel_shape`, which the node must have.
Shape stated_kernel(const OpContext& op);

/// `[batch, channels, outputs...]`
Shape windowed_shape(Expr batch, Expr channels, const WindowAxes& axes);

/// `[n, h, w, c]` as `[n, c, h, w]` if `channels_last`, and back. The rank is at least 2.
Shape to_channels_first(Shape shape, bool channels_last);
Shape from_channels_first(Shape shape, bool channels_last);

}  // namespace shapewright
