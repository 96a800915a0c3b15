// The failures of a Loop or a Scan that no fact about sizes states.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Whether `node` is an inferred Loop or Scan that fails if it makes a trip at all, or that stacks parts
/// which are not proved to have one shape.
bool loop_may_refuse_more(const Analysis& analysis, const Node& node);

}  // namespace shapewright
