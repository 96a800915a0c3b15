// The attribute of `Trilu`.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

inline bool keeps_upper(const OpContext& op) { return op.int_attribute("upper", 1) != 0; }

}  // namespace shapewright
