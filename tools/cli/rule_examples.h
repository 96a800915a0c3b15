// Runs a rule's examples: it must fire or not as each says, and the graph must give the same before and
// after.
#pragma once

#include "engine/rewrite/rule.h"

namespace shapewright {

/// What is wrong, or nothing.
std::optional<std::string> check_example(const Rule& rule, const RuleExample& example);

}  // namespace shapewright
