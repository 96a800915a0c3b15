// Sequences whose members are known, which most back ends lack and no graph needs.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// Computes with plain tensors wherever a sequence then goes altogether. Returns whether any did.
bool dissolve_sequences(Editor& editor);

}  // namespace shapewright
