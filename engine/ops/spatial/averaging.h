// What an average over windows divides by.
#pragma once

#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {

/// The axes of a pool, with the padding that an average may count.
WindowAxes averaged_axes(OpContext& op, const Shape& input);

}  // namespace shapewright
