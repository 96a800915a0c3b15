// Makes the nodes and constants of a replacement.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/verify/tensor_rules/instance.h"

namespace shapewright::terms {

/// Puts the replacement of `instance` in the place of `root`, within a step, and returns the new nodes before
/// that. If it throws, as CannotRun or Undetermined, it has changed nothing.
std::vector<Node*> write_replacement(Editor& editor, Node& root, const Instance& instance);

/// The `starts` or the `ends` of a new `Slice`, counted from the end of the axis where that makes them
/// constant.
Index written_bounds(Scope& scope, const TermTensor& slice, const char* name);

}  // namespace shapewright::terms
