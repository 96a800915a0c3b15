// ONNX Runtime's BatchNormalization, in training mode, writes the new statistics over its operands. So no
// rewrite may give those a reader that they did not have, or make a constant of one that is computed.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

bool updates_in_place(const Node& node);
/// Whether such a node overwrites `value`, or a view of it.
bool is_overwritten(const Value& value);
/// Keeps those nodes, and the ones that make what they overwrite.
void keep_updates_in_place(Editor& editor);

}  // namespace shapewright
