// Single nodes that ONNX Runtime's default optimisations get wrong, and other ways to write them.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// Whether a node of which `test` holds makes `value`, or something at most `depth` nodes back.
bool comes_of(const Value* value, bool (*test)(const Node&), int depth = 8);

void mend_misread_nodes(Editor& editor);

}  // namespace shapewright
