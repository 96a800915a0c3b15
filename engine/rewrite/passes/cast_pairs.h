// ONNX Runtime skips a Cast that only Casts to narrower types read, even where that changes a value: 0.8 to
// int64 to bool becomes true. So no rewrite may leave such a pair where the original had none.
#pragma once

#include "engine/rewrite/editor.h"

namespace shapewright {

/// The second nodes of such pairs.
std::unordered_set<const Node*> find_misread_casts(const Model& model);

/// Puts a node that changes no result between the two of each pair that is not in `original`.
void separate_casts(Editor& editor, const std::unordered_set<const Node*>& original);

/// Whether `node` is one that `separate_casts` would put back, so that no pass should remove it.
bool separates_casts(const Node& node);

}  // namespace shapewright
