#include "tools/cli/rules_command.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/tosa/slice_rules.h"
#include "engine/verify/rules/native_passes.h"
#include "engine/verify/rules/rule_prover.h"
#include "tools/cli/rewrite_flags.h"
#include "tools/cli/rule_tests.h"
#include "tools/cli/terminal.h"

namespace shapewright {
namespace {

bool prove(const Rule& rule) {
  const std::vector<Obligation> obligations = prove_rule(rule);
  if (const auto failure = describe_failure(rule, obligations)) {
    print_to(stdout, fmt::format("{}\n", *failure));
    return false;
  }
  print_to(stdout, fmt::format("{}: proved {}\n", rule.name, reach_of_proof(rule)));
  for (const Obligation& obligation : obligations)
    print_to(stdout, fmt::format("  {}, by {}\n", obligation.statement, to_string(obligation.verdict.rung)));
  return true;
}

constexpr const char* kReachOfLowering = "for all sizes and any rank";

bool prove(const convert::SliceRule& rule) {
  const std::vector<convert::SliceObligation> obligations = convert::prove_slice_rule(rule.apply);
  if (const auto& [statement, proof] = obligations.back(); !proof) {
    print_to(stdout, fmt::format("rule '{}': it is not proved that {}\n", rule.name, statement));
    return false;
  }
  print_to(stdout, fmt::format("{}: proved {}\n", rule.name, kReachOfLowering));
  for (const auto& [statement, proof] : obligations) print_to(stdout, fmt::format("  {}\n", statement));
  return true;
}

bool test(const Rule& rule) {
  bool passed = true;
  for (const RuleExample& example : rule.examples) {
    const auto fault = check_example(rule, example);
    if (fault)
      print_to(stdout, fmt::format("{}: rule '{}', example on line {}: {}\n", rule.place, rule.name,
                                   example.line, *fault));
    passed = passed && !fault;
  }
  const InstanceTests instances = check_instances(rule);
  if (instances.fault)
    print_to(stdout, fmt::format("{}: rule '{}': {}\n", rule.place, rule.name, *instances.fault));
  if (!passed || instances.fault) return false;
  print_to(stdout,
           fmt::format("{}: {} examples pass, and {} random instances, of which the optimizer rewrote {}\n",
                       rule.name, rule.examples.size(), instances.run, instances.rewritten));
  return true;
}

void print_row(std::string_view name, std::string_view standing, std::string_view more) {
  print_to(stdout, fmt::format("{:<25} {:<35} {}\n", name, standing, more));
}

/// The built-in rules are proved before a release. Any others are proved now.
bool list(const Rule& rule, bool is_built_in) {
  const bool is_proved = is_built_in || !describe_failure(rule, prove_rule(rule));
  print_row(rule.name, is_proved ? "proved " + reach_of_proof(rule) : "not proved; see 'rules prove'",
            rule.place);
  return true;
}

}  // namespace

void rules_command(const RulesFlags& flags) {
  const bool are_built_in = flags.files.empty();
  std::vector<Rule> rules = are_built_in ? builtin_rules() : std::vector<Rule>{};
  for (const std::string& path : flags.files)
    std::ranges::move(parse_rules(read_rule_file(path), path), std::back_inserter(rules));
  const auto lowering = are_built_in ? convert::slice_rules() : std::span<const convert::SliceRule>{};
  auto failed = std::ranges::count_if(rules, [&](const Rule& rule) {
    return !(flags.action == "prove"  ? prove(rule)
             : flags.action == "test" ? test(rule)
                                      : list(rule, are_built_in));
  });
  size_t tried = rules.size();
  if (flags.action == "prove") {
    failed += std::ranges::count_if(lowering, [](const convert::SliceRule& rule) { return !prove(rule); });
    tried += lowering.size();
  }
  if (failed > 0) throw Error(fmt::format("{} of {} rules failed", failed, tried));
  if (flags.action != "list" || !are_built_in) return;
  for (const convert::SliceRule& rule : lowering)
    print_row(rule.name, std::string("proved ") + kReachOfLowering, "a step of lower --to tosa");
  for (const auto& [name, summary] : kNativePasses) print_row(name, "tested; a native pass", summary);
}

}  // namespace shapewright
