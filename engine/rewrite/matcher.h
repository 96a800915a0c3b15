// Matching one rule at one node.
#pragma once

#include <variant>

#include "engine/analysis/analysis.h"
#include "engine/rewrite/rule.h"

namespace shapewright {

struct Match {
  std::vector<Node*> nodes;  // innermost first; the last is the one to replace
  Value* tensor;
  /// The static slice that the rule makes of `tensor`. Absent if it makes `tensor` itself.
  std::optional<std::vector<AxisCut<Window>>> windows;
};

struct Mismatch {
  const char* reason;
};

/// `node` is in a region that runs.
std::variant<Match, Mismatch> match_rule(const Rule& rule, Node& node, Analysis& analysis);

}  // namespace shapewright
