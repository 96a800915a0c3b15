// Rules that make a node with several outputs. Each match stands for one output, and is proved by itself.
// The node is made once, when the matches at sibling nodes add up to it.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

inline bool is_for_siblings(const Rule& rule) {
  return rule.replacement.is(RuleOp::split) || rule.replacement.is(RuleOp::top_k);
}

void apply_to_siblings(Editor& editor, const Rule& rule);

}  // namespace shapewright
