// Constants that may stand for an old size although the graph would run with them at any other.
#pragma once

#include "engine/adapt/resize/extents.h"

namespace shapewright {

/// Why the node may no longer do what it was meant to, or nothing. Its operands have their new types.
std::string hidden_size_in(Analysis& analysis, const ChangedSizes& sizes, const Node& node);

/// Whether the node pads an axis more at one end than at the other, and strides over it, and its size changes
/// by other than whole strides. "Same" padding looks so once it is folded.
bool has_stale_padding(Analysis& analysis, const ChangedSizes& sizes, const Node& node);

}  // namespace shapewright
