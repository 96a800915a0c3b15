// Whether a match is worth applying. Each one that is lowers a cost of the graph as it will be written, so
// rewriting ends, the number of nodes never grows, and no constant operand becomes a computed one.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"
#include "engine/rewrite/rules/matcher.h"

namespace shapewright {

/// Null if it pays. Otherwise why not.
const char* why_match_does_not_pay(const Rule& rule, const Match& match, const Editor& editor,
                                   SliceForms& forms);

/// Whether a draft inside another is a slice that cuts nothing, and so is not made.
bool is_idle(const Draft& inner);
/// Whether the rule only restates one slice, which can then go back to the operands that it had.
bool restates_a_slice(const Rule& rule);

}  // namespace shapewright
