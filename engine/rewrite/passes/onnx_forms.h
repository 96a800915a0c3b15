// Writes `StridedSlice`, `SizedSlice` and `UnravelIndex`, which only this engine knows, as plain ONNX ops.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// A slice becomes a `Slice` that the rules can work on. With `only_sized`, the result is not for ONNX, so
/// `UnravelIndex` and slices with run-time bounds stay. Throws Error for a node that ONNX cannot express.
void expand_own_ops(Editor& editor, bool only_sized);

/// The same for a model that is to be written as ONNX with no other change.
void expand_own_ops(Analysis& analysis);

/// Imports the engine's own domain exactly if a node is of it.
void update_own_opset(Model& model);

}  // namespace shapewright
