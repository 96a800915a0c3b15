// The windows of a convolution or a pool, as strides over a padded copy of its input.
#pragma once

#include "engine/ops/spatial/sliding_window.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// The order in which convolutions keep `[batch, channels, extents...]` in memory.
AxisOrder channels_last(size_t rank);
/// The last axis of `view` as its axis 1, and back.
View with_channels_first(const View& view);
View with_channels_last(const View& view);

/// False if a pad is negative, a number is very large, or the padding would dwarf both input and output.
bool are_usual(const WindowAxes& axes);

/// `input` with `fill` around it as far as the windows reach, in the same order in memory. `axes` then speak
/// of the result.
View pad_for(SegmentBuilder& steps, const View& input, WindowAxes& axes, const View& fill);

/// `[batch, channels, taps..., windows...]`, of axes without padding.
Layout windows_of(const Layout& padded, const WindowAxes& axes);

}  // namespace shapewright::exec
