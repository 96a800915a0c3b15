// Convolutions of floats, at any rank.
#pragma once

#include "engine/runtime/cpu/tiled_convolution.h"

namespace shapewright::exec {

/// Whether `add_convolution` takes these axes.
bool can_convolve(const WindowAxes& axes);
/// The result in float32. The image and the bias may be of any type that maps take.
View add_convolution(Lowering& node, Convolution convolution);

}  // namespace shapewright::exec
