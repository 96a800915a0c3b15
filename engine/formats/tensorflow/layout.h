// Keeps an image's channels first from one convolution to the next, through the ops between them.
#pragma once

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {

/// If the node reads images whose channels are first, and can work on them so, changes its operands and
/// attributes to match. Gives whether its results then have their channels first.
bool relay(Call& call, bool is_pointwise);

}  // namespace shapewright::convert
