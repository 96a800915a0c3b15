// Applies rules until none fires.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"
#include "engine/rewrite/rules/failed_matches.h"

namespace shapewright {

/// A rule fires only where it lowers the cost of the graph as it will be written, so this ends.
void apply_rules(Editor& editor, SliceForms& forms, FailedMatches& failures, std::span<const Rule> rules);

}  // namespace shapewright
