// `rules test`: a rule's examples, and random instances of it, run before and after.
#pragma once

#include "engine/verify/rules/rule.h"

namespace shapewright {

/// What is wrong with an example, if anything.
std::optional<std::string> check_example(const Rule& rule, const RuleExample& example);

struct InstanceTests {
  size_t run = 0;
  size_t rewritten = 0;  // by the optimizer, which applies a rule only where it pays
  std::optional<std::string> fault = {};
};
/// Seeded random graphs that match the rule. Each is compared with the rule's replacement, and with what the
/// optimizer makes of it.
InstanceTests check_instances(const Rule& rule);

}  // namespace shapewright
