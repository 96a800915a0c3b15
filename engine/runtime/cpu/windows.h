// The windows of a convolution or a pool, as strides over a padded copy of its input.
#pragma once

#include "engine/ops/spatial/sliding_window.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// `leading` followed by how far the windows reach on each axis, rounded up to whole strides if `by_strides`.
/// Nothing if a pad is negative, or the padding would dwarf both input and output.
std::optional<Dims> padded_dims(Dims leading, const WindowAxes& axes, bool by_strides = false);

/// The part of a padded tensor that is not padding.
Layout without_padding(Layout padded, const WindowAxes& axes);

/// `input` within a tensor of `dims`, with `fill` around it.
View with_padding(SegmentBuilder& steps, const View& input, const WindowAxes& axes, const Dims& dims,
                  float fill);

/// `[batch, channels, taps..., windows...]`
Layout windows_of(const Layout& padded, const WindowAxes& axes);

}  // namespace shapewright::exec
