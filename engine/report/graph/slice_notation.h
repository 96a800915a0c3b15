// A slice as Python writes it.
#pragma once

#include "engine/report/graph/catalog.h"

namespace shapewright::dump {

bool is_slice(const NodeView& node);

/// `[:, -1:, :]`, with the bounds as the node has them. Empty for another op, and where the rank, the axes or
/// the bounds are not known.
Phrase slice_notation(const NodeView& node);

}  // namespace shapewright::dump
