#include <fmt/core.h>

#include <algorithm>

#include "engine/io/mapped_file.h"
#include "engine/rewrite/rule_prover.h"
#include "tools/cli/commands.h"
#include "tools/cli/rule_examples.h"

namespace shapewright {
namespace {

bool prove(const Rule& rule) {
  const std::vector<Obligation> obligations = prove_rule(rule);
  // A refutation says more than a proof that was not found.
  const auto weight = [](const Obligation& obligation) {
    return obligation.verdict.kind == Verdict::refuted   ? 2
           : obligation.verdict.kind == Verdict::unknown ? 1
                                                         : 0;
  };
  const Obligation& worst = *std::ranges::max_element(obligations, {}, weight);
  if (worst.verdict.kind == Verdict::proved) {
    fmt::print("{}: proved for all sizes and any rank\n", rule.name);
    for (const Obligation& obligation : obligations)
      fmt::print("  {}, by {}\n", obligation.statement, to_string(obligation.verdict.rung));
    return true;
  }
  fmt::print("{}: rule '{}': it is {} that {}\n", rule.place, rule.name,
             worst.verdict.kind == Verdict::refuted ? "false" : "not proved", worst.statement);
  if (!worst.counterexample.empty()) fmt::print("  at {}\n", worst.counterexample);
  return false;
}

bool test(const Rule& rule) {
  bool passed = true;
  for (const RuleExample& example : rule.examples) {
    const auto fault = check_example(rule, example);
    if (fault)
      fmt::print("{}: rule '{}', example on line {}: {}\n", rule.place, rule.name, example.line, *fault);
    passed = passed && !fault;
  }
  if (passed) fmt::print("{}: {} examples pass\n", rule.name, rule.examples.size());
  return passed;
}

bool list(const Rule& rule) {
  fmt::print("{:<24}{}\n", rule.name, rule.place);
  return true;
}

}  // namespace

void rules_command(const RulesFlags& flags) {
  std::vector<Rule> rules = flags.files.empty() ? builtin_rules() : std::vector<Rule>{};
  for (const std::string& path : flags.files) {
    MappedFile file;
    in_file(path, [&] { file = map_file(path); });
    std::ranges::move(parse_rules(file.bytes, path), std::back_inserter(rules));
  }
  const auto action = flags.action == "prove" ? prove : flags.action == "test" ? test : list;
  const auto failed = std::ranges::count_if(rules, [&](const Rule& rule) { return !action(rule); });
  if (failed > 0) throw Error(fmt::format("{} of {} rules failed", failed, rules.size()));
}

}  // namespace shapewright
