// Listing, proving and testing rewrite rules. Without files, each function takes the built-in ones. A file
// that cannot be read or parsed is an Error, and a rule that is wrong is a result that has not `passed`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "shapewright/error.h"

namespace sw {

struct RuleResult {
  std::string name;
  bool passed = false;
  /// Lines for a person: what was shown, or the counterexample.
  std::string text;
};

/// The built-in rules are followed by the steps of `lower` and the native passes.
SW_API std::vector<RuleResult> list_rules(const std::vector<std::filesystem::path>& files = {});
/// For all sizes.
SW_API std::vector<RuleResult> prove_rules(const std::vector<std::filesystem::path>& files = {});
/// Runs each rule's examples, and random instances of it, before and after.
SW_API std::vector<RuleResult> test_rules(const std::vector<std::filesystem::path>& files = {});

}  // namespace sw
