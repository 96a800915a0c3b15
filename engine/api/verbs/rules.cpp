// Rules from the user: added to a context, listed, proved and tested.
#include "shapewright/rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/api/verbs/lowering_proofs.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/api/verbs/rule_tests.h"
#include "engine/formats/files/mapped_file.h"
#include "engine/verify/rules/native_passes.h"
#include "engine/verify/rules/rule_prover.h"

namespace sw {

using namespace detail;

namespace {

using Files = std::vector<std::filesystem::path>;
using ir::convert::SliceRule;

constexpr const char* kReachOfLowering = "for all sizes and any rank";

RuleResult prove(const ir::Rule& rule) {
  const std::vector<ir::Obligation> obligations = prove_rule(rule);
  if (const auto failure = describe_failure(rule, obligations)) return {rule.name, false, *failure + "\n"};
  std::string text = fmt::format("{}: proved {}\n", rule.name, reach_of_proof(rule));
  for (const ir::Obligation& obligation : obligations)
    text += fmt::format("  {}, by {}\n", obligation.statement, to_string(obligation.verdict.rung));
  return {rule.name, true, text};
}

RuleResult prove_lowering(const SliceRule& rule) {
  const std::string name(rule.name);
  const auto obligations = ir::convert::prove_slice_rule(rule.apply);
  if (const auto& [statement, proof] = obligations.back(); !proof)
    return {name, false, fmt::format("rule '{}': it is not proved that {}\n", name, statement)};
  std::string text = fmt::format("{}: proved {}\n", name, kReachOfLowering);
  for (const auto& [statement, proof] : obligations) text += fmt::format("  {}\n", statement);
  return {name, true, text};
}

RuleResult test(const ir::Rule& rule) {
  std::string faults;
  for (const ir::RuleExample& example : rule.examples) {
    if (const auto fault = check_example(rule, example))
      faults +=
          fmt::format("{}: rule '{}', example on line {}: {}\n", rule.place, rule.name, example.line, *fault);
  }
  const ir::InstanceTests instances = check_instances(rule);
  if (instances.fault) faults += fmt::format("{}: rule '{}': {}\n", rule.place, rule.name, *instances.fault);
  if (!faults.empty()) return {rule.name, false, faults};
  return {rule.name, true,
          fmt::format("{}: {} examples pass, and {} random instances, of which the optimizer rewrote {}\n",
                      rule.name, rule.examples.size(), instances.run, instances.rewritten)};
}

RuleResult row(std::string_view name, std::string_view standing, std::string_view more, bool passed = true) {
  return {std::string(name), passed, fmt::format("{:<25} {:<35} {}\n", name, standing, more)};
}

template <class Judge>
std::vector<RuleResult> for_each_rule(const Files& files, const Judge& judge) try {
  std::vector<ir::Rule> rules = files.empty() ? ir::builtin_rules() : std::vector<ir::Rule>{};
  for (const std::filesystem::path& path : files)
    std::ranges::move(ir::parse_rules(read_rule_file(path), path), std::back_inserter(rules));
  std::vector<RuleResult> results;
  std::ranges::transform(rules, std::back_inserter(results), judge);
  for (RuleResult& result : results) result.text = ir::visible(result.text);
  return results;
} catch (...) {
  rethrow_as_public();
}

}  // namespace

std::string detail::read_rule_file(const std::filesystem::path& path) try {
  return std::string(ir::map_file(path).bytes);
} catch (const ir::Error& error) {
  throw ir::Error(ir::printable(path.native()) + ": " + error.what());
}

std::vector<RuleResult> list_rules(const Files& files) {
  std::vector<RuleResult> results = for_each_rule(files, [&](const ir::Rule& rule) {
    // The built-in rules are proved before a release. Any others are proved now.
    const bool is_proved = files.empty() || prove(rule).passed;
    return row(rule.name, is_proved ? "proved " + reach_of_proof(rule) : "not proved; see 'rules prove'",
               rule.place, is_proved);
  });
  if (!files.empty()) return results;
  for (const SliceRule& rule : ir::convert::slice_rules())
    results.push_back(row(rule.name, std::string("proved ") + kReachOfLowering, "a step of lower --to tosa"));
  for (const auto& [name, summary] : ir::kNativePasses)
    results.push_back(row(name, "tested; a native pass", summary));
  return results;
}

std::vector<RuleResult> prove_rules(const Files& files) {
  std::vector<RuleResult> results = for_each_rule(files, prove);
  if (files.empty())
    std::ranges::transform(ir::convert::slice_rules(), std::back_inserter(results), prove_lowering);
  return results;
}

std::vector<RuleResult> test_rules(const Files& files) { return for_each_rule(files, test); }

void Context::add_rules(std::string_view text, const std::string& source) try {
  Extensions next = extensions_ ? *extensions_ : Extensions{};
  std::vector<ir::Rule> rules = next.rules ? *next.rules : std::vector<ir::Rule>();
  for (ir::Rule& rule : ir::load_rules(text, source)) rules.push_back(std::move(rule));
  ir::with_builtin_rules(rules);  // refuses a name that is taken
  next.rules = std::make_shared<const std::vector<ir::Rule>>(std::move(rules));
  extensions_ = std::make_shared<const Extensions>(std::move(next));
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw
