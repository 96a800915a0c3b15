// Single nodes that ONNX Runtime's default optimisations get wrong, and other ways to write them.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// Gives `reader` a copy of `operand` as its input `index`, of a kind that ONNX Runtime leaves in place.
void read_copy(Editor& editor, Node& reader, size_t index, Value& operand);

void mend_misread_nodes(Editor& editor);

}  // namespace shapewright
