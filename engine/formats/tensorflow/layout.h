// Keeps an image's channels first from one convolution to the next, through the ops between them.
#pragma once

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {

/// If the node reads images whose channels are first, and can work on them so, changes its operands and
/// attributes to match. Gives whether its results then have their channels first.
bool relay(Call& call, bool is_pointwise);

/// For a reshape of such an image that only adds or drops spatial axes of length 1, as those around a
/// convolution of one axis do: the same result, which has a form with its channels first. Else `result`.
sw::Value keep_layout(const Call& call, const sw::Value& result);

}  // namespace shapewright::convert
