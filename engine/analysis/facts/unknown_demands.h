// A node may refuse sizes for reasons that its definition does not state, and must then stay.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// For an inferred node of a known op. False where all sizes are fixed, since it then fails always or never.
bool may_demand_more(const Node& node);

}  // namespace shapewright
