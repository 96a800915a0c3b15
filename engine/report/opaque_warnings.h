// Tells the user of the nodes that were left alone for their version or their attributes.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// One warning for each cause, in the order of the graph, and at most a few.
std::vector<std::string> opaque_warnings(const Analysis& analysis);

}  // namespace shapewright
