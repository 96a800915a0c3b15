// One function for each file of op definitions.
#pragma once

#include "engine/ops/registry.h"

namespace shapewright {

void add_slice_ops(OpRegistry& ops);

}  // namespace shapewright
