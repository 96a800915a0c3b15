// The windows of a pool, as its kernels walk them.
#pragma once

#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {

/// `pad_end` is as far as an average counts padding. A global pool is one window as large as the image.
WindowAxes pooled_windows(OpContext& op);

inline bool counts_padding(const OpContext& op) { return op.int_attribute("count_include_pad", 0) != 0; }

}  // namespace shapewright
