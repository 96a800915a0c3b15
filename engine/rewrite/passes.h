// The native passes. They are tested, not proved; what each does to a node rests on proved types.
#pragma once

#include "engine/rewrite/editor.h"

namespace shapewright {

/// Inlines the calls of functions that hold a slice with computed operands, since each call has its own
/// sizes. This comes before inference. Returns the number of calls.
size_t inline_slicing_calls(Model& model);

/// Replaces each `If` that the facts decide by its branch.
void take_decided_branches(Editor& editor);

/// Makes a constant of each small value whose contents are the same in every run.
void fold_known_contents(Editor& editor);

/// Gives a `Reshape` a constant target wherever `0` and `-1` are proved to stand for its sizes.
void fix_reshape_targets(Editor& editor);

}  // namespace shapewright
