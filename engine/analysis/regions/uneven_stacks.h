// A Loop or a Scan fails where the parts of a stack differ in shape, which no fact about sizes states.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Whether `node` is an inferred Loop or Scan with a per-trip output that is not proved to keep its shape.
bool may_stack_uneven_parts(const Analysis& analysis, const Node& node);

}  // namespace shapewright
