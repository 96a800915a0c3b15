// Turns both kinds of slice into ONNX `Slice` nodes that list only the axes they cut, with constants
// wherever those are proved.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"

namespace shapewright {

/// The operands that a slice should have, where some must be computed.
struct SliceOperands {
  std::vector<Expr> starts;
  std::vector<Expr> ends;
  std::vector<Expr> axes;
  std::vector<Expr> steps;
};
using ComputedSlices = std::unordered_map<const Node*, SliceOperands>;

/// A slice whose bounds are not all constant gets its original operands back, and is returned with better
/// ones, which `rebuild_shapes` computes if they cost no more. One that had none stays static until then.
/// With `keep_static`, a static slice of the inputs' sizes stays as it is.
ComputedSlices write_slices(Editor& editor, SliceForms& forms, bool keep_static);

}  // namespace shapewright
