#include "engine/verify/rules/rule.h"

#include <algorithm>

#include "engine/ir/error.h"
#include "engine/verify/rules/native_passes.h"

namespace shapewright {
namespace {

struct DataFile {
  const char* name;
  std::string_view text;
};

constexpr std::array kRuleFiles{
#include "rule_files.inc"
};

}  // namespace

const std::vector<Rule>& builtin_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto& [name, text] : kRuleFiles)
      std::ranges::move(parse_rules(text, name, Checking::none), std::back_inserter(all));
    return all;
  }();
  return rules;
}

bool is_step(std::string_view name, std::span<const Rule> rules) {
  return std::ranges::count(rules, name, &Rule::name) +
             std::ranges::count(kNativePasses, name, &NativePass::name) >
         0;
}

std::vector<Rule> with_builtin_rules(std::vector<Rule> rules) {
  for (const Rule& rule : rules) {
    if (&*std::ranges::find(rules, rule.name, &Rule::name) != &rule ||
        std::ranges::count(kNativePasses, rule.name, &NativePass::name) > 0)
      throw Error(rule.place + ": another rule or pass is named '" + rule.name + "' too");
  }
  for (const Rule& rule : builtin_rules()) {
    if (std::ranges::count(rules, rule.name, &Rule::name) == 0) rules.push_back(rule);
  }
  return rules;
}

size_t RuleTerm::count(RuleOp::Kind kind) const {
  size_t found = is(kind) ? 1 : 0;
  for (const RuleTerm& operand : operands) found += operand.count(kind);
  return found;
}

}  // namespace shapewright
