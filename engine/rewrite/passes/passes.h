// The native passes. They are tested, not proved; what each does to a node rests on proved types.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// Inlines the calls of functions that read a shape or hold a slice with computed operands, since each call
/// has its own sizes. This comes before inference.
void inline_sizing_calls(Model& model, Journal& journal);

/// The branch that can take the place of `node`, if that is an `If` which the facts decide. Else null.
Region* decided_branch(const Editor& editor, const Node& node);
/// Replaces each `If` that the facts decide by its branch.
void take_decided_branches(Editor& editor);
/// Of each `If` that is left though only one branch can run, empties the other. ONNX Runtime infers both on
/// loading, and may refuse a model for the one that does not fit its sizes.
void empty_failing_branches(Editor& editor);

/// Makes a constant of each small value whose contents are the same in every run.
void fold_known_contents(Editor& editor);

/// Gives a `Reshape` a constant target wherever `0` and `-1` are proved to stand for its sizes.
void fix_reshape_targets(Editor& editor);

/// Keeps onnx's checker from misreading the scales of a `Resize`, the ends of a `Slice` or the `k` of a
/// `TopK`.
void settle_operands(Editor& editor);

/// Lets the users of an `Identity` read its input.
void drop_identities(Editor& editor);
/// Where an `Identity` only names an output, gives that name to the tensor before it.
void drop_output_identities(Editor& editor);

void merge_constants(Editor& editor);
/// Computes once what two nodes compute from the same inputs. Returns whether inference could now know more.
bool merge_duplicates(Editor& editor);

/// Whether a node gives the same outputs for the same inputs, and no back end needs to see it as it is.
bool may_fold_or_merge(const Node& node);

}  // namespace shapewright
