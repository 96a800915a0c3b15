#include "engine/api/verbs/rule_tests.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "engine/formats/text/text.h"
#include "engine/ops/concrete/datum.h"
#include "engine/rewrite/optimize.h"
#include "engine/verify/rules/native_passes.h"
#include "engine/verify/rules/replay.h"
#include "engine/verify/rules/small_solutions.h"
#include "engine/verify/tensor_rules/nodes.h"
#include "engine/verify/tensor_rules/trials.h"

namespace shapewright {
namespace {

constexpr uint32_t kRuns = 200;
constexpr uint32_t kSizesBelow = 12;
constexpr size_t kInstances = 100;
constexpr size_t kMostAttempts = 10 * kInstances;
constexpr size_t kMostAxes = 3;

std::unique_ptr<Model> example_model(const Rule& rule, const RuleExample& example) {
  const std::string& last = example.statements.back();
  const std::string ending =
      last.starts_with("return ") ? "" : "return " + last.substr(0, last.find_first_of(":="));
  return parse_text(fmt::format("shapewright graph 1\nopset {}\ngraph {} {{\n{}\n{}\n}}\n",
                                rule.over_tensors ? terms::kTermOpset : kRuleOpset, example.inputs,
                                fmt::join(example.statements, "\n"), ending));
}

/// Floats are all different, so that a wrong index shows. Integers are small, since they may be bounds.
Tensor seeded_input(const Value& input, Assignment& sizes, std::mt19937& random) {
  if (!input.type.shape || !is_readable(input.type.element))
    throw Error("input '" + printable(input.name) + "' needs a numeric type and a shape");
  std::vector<int64_t> dims;
  for (const Expr dim : *input.type.shape) {
    for (const Atom* symbol : dim.symbols()) {
      if (!sizes.get(*symbol)) sizes.set(*symbol, static_cast<int64_t>(random() % kSizesBelow));
    }
    dims.push_back(evaluate(dim, sizes).value_or(0));
  }
  std::vector<int64_t> bits(byte_size(ElementType::uint8, dims));
  for (int64_t index = 0; int64_t & element : bits) {
    element = is_float(input.type.element) ? ++index * 7919 % 10007 + 10007 * input.id
                                           : static_cast<int64_t>(random() % (2 * kSizesBelow)) - kSizesBelow;
  }
  return make_integer_tensor(input.type.element, std::move(dims), bits);
}

/// Nothing if the graph fails on these inputs.
std::optional<std::vector<Tensor>> run_seeded(const Model& model, uint32_t seed, Assignment& sizes) try {
  std::mt19937 random(seed);
  std::vector<Tensor> inputs;
  inputs.reserve(model.graph->inputs.size());
  for (const Value* input : model.graph->inputs) inputs.push_back(seeded_input(*input, sizes, random));
  return run_graph(model, inputs, &sizes);
} catch (const CannotRun&) {
  return std::nullopt;
}

bool agree(const Rule& rule, std::span<const Tensor> wanted, std::span<const Tensor> got) {
  const auto are_alike = [&](const Tensor& a, const Tensor& b) {
    return terms::are_alike(a, b, rule.is_rounding);
  };
  return std::ranges::equal(wanted, got, are_alike);
}

/// For a rule that is for targets, one that lacks just the ops that it matches.
std::optional<Target> target_for(const Rule& rule) {
  if (!rule.is_for_targets) return std::nullopt;
  Limit lacks;
  for (const terms::OpTerm* root : rule.over_tensors->roots) lacks.ops.emplace(root->name);
  return Target{.name = "test", .limits = {lacks}};
}

/// Returns whether the rule fired.
bool optimize_by(const Rule& rule, Model& model) {
  OptimizeOptions alone{
      .analysis = {}, .rules = {&rule, 1}, .keep_refusals = false, .target = target_for(rule)};
  for (const NativePass& pass : kNativePasses) alone.disabled.emplace_back(pass.name);
  return optimize(model, alone).steps.contains(rule.name);
}

std::string why_it_stays(const Rule& rule, const History& history) {
  const auto miss = std::ranges::find(history.near_misses, rule.name, &NearMiss::rule);
  if (miss != history.near_misses.end()) return miss->reason;
  if (history.steps.empty()) return "its pattern does not match";
  return fmt::format("its pattern does not match what '{}' has left", history.steps[0].name);
}

std::optional<std::string> compare_runs(const Rule& rule, const Model& before, const Model& after) {
  bool ran = false;
  for (uint32_t seed = 0; seed < kRuns; ++seed) {
    Assignment sizes;
    Assignment same_sizes;
    const auto wanted = run_seeded(before, seed, sizes);
    if (!wanted) continue;
    ran = true;
    const auto got = run_seeded(after, seed, same_sizes);
    if (!got) return "the rewritten graph fails at " + to_string(sizes);
    if (!agree(rule, *wanted, *got)) return "the result changes at " + to_string(sizes);
  }
  return ran ? std::nullopt : std::optional("the graph runs at none of the sizes tried");
}

/// Throws CannotRun if either side, or the optimized pattern, fails. Returns whether they all agree.
bool run_instance(const RuleInstance& instance, const Assignment& values, InstanceTests& tests) {
  const Rule& rule = instance.rule();
  InstanceGraph before(instance, values, InstanceGraph::pattern);
  const InstanceGraph after(instance, values, InstanceGraph::replacement);
  const std::vector<Tensor> wanted = run_graph(before.model, before.inputs);
  if (!are_identical(wanted, run_graph(after.model, after.inputs))) return false;
  tests.rewritten += optimize_by(rule, before.model);
  return are_identical(wanted, run_graph(before.model, before.inputs));
}

std::optional<std::string> fault_of(const Rule& rule, const terms::Trial& trial, InstanceTests& tests) try {
  if (const auto lines = trial.difference())
    return fmt::format("the result changes {}", fmt::join(*lines, "\n  "));
  if (auto fault = trial.fault_of_terms()) return fault;
  std::vector<Tensor> inputs;
  const auto model = trial.model(inputs);
  tests.rewritten += optimize_by(rule, *model);
  if (agree(rule, {&trial.result(), 1}, run_graph(*model, inputs))) return std::nullopt;
  return "the optimizer changes the result " + trial.describe();
} catch (const CannotRun& failure) {
  return fmt::format("a graph fails ({}) {}", failure.reason, trial.describe());
}

InstanceTests check_tensor_instances(const Rule& rule) {
  constexpr size_t kMostCases = 1000 * kInstances;
  InstanceTests tests;
  std::mt19937 random(1);
  ExprPool pool;
  const auto choose = [&](size_t options) { return random() % options; };
  const auto symbol = [&](const std::string& name, int64_t least) {
    const auto old = pool.find_symbol(name);
    return old && old->range().low == least ? *old : pool.new_symbol(name, {least, kInt64Max});
  };
  for (size_t attempt = 0, drawn = 0; attempt < kMostCases && drawn < kMostAttempts; ++attempt) {
    try {
      terms::Case one(*rule.over_tensors, choose, symbol, true);
      one.instance.make_replacement(nullptr);
      auto trial =
          terms::Trial::draw(one, ++drawn % 5 == 0 ? 1 : terms::has_elements(*one.instance.pattern), random);
      if (!trial || !trial->runs()) continue;
      tests.fault = fault_of(rule, *trial, tests);
    } catch (const CannotRun&) {  // the rule does not apply
      continue;
    } catch (const Undetermined& failure) {
      tests.fault = failure.reason;
    } catch (const ExprOverflow&) {
      tests.fault = "a formula is too large";
    }
    if (++tests.run == kInstances || tests.fault) break;
  }
  if (tests.run == 0) tests.fault = "no small instance of it was found";
  return tests;
}

}  // namespace

InstanceTests check_instances(const Rule& rule) {
  if (rule.over_tensors) return check_tensor_instances(rule);
  InstanceTests tests;
  std::mt19937 random(1);
  for (size_t attempt = 0; attempt < kMostAttempts && tests.run < kInstances && !tests.fault; ++attempt) {
    const size_t axes = 1 + attempt % std::min(kMostAxes, rule.most_axes.value_or(kMostAxes));
    const RuleInstance instance(rule, axes, false, [&](size_t options) { return random() % options; });
    std::vector<Expr> conditions = instance.premises();
    conditions.push_back(is_playable(instance));
    // A search finds empty results most easily, and they show the least.
    for (const Expr extent : instance.pattern().layout.extents)
      conditions.push_back(attempt % 5 == 0 ? 1 : gt(extent, 0));
    const auto values = instance.replacement()
                            ? small_solution(instance.symbols(), conditions, 7, 2000, random)
                            : std::nullopt;
    if (!values) continue;
    try {
      if (!run_instance(instance, *values, tests)) tests.fault = "the result changes";
    } catch (const CannotRun& failure) {
      if (failure.reason == kTooLargeToReplay) continue;
      tests.fault = "a graph fails (" + failure.reason + ")";
    }
    ++tests.run;
    if (tests.fault) *tests.fault += " at " + instance.describe(*values);
  }
  if (tests.run == 0) tests.fault = "no small instance of it was found";
  return tests;
}

std::optional<std::string> check_example(const Rule& rule, const RuleExample& example) {
  // Examples are ONNX, so a rule about static slices needs the rule that makes them.
  std::vector<Rule> rules{rule};
  for (const Rule& other : builtin_rules()) {
    if (other.pattern.is(RuleOp::slice) && rule.pattern.count(RuleOp::static_slice) > 0)
      rules.push_back(other);
  }
  try {
    const auto before = example_model(rule, example);
    const auto after = example_model(rule, example);
    const Analysis analysis(*before);
    const Optimization result = optimize(*after, {.analysis = {},
                                                  .rules = rules,
                                                  .keep_static_slices = true,
                                                  .keep_refusals = false,
                                                  .record = true,
                                                  .target = target_for(rule)});
    if (result.steps.contains(rule.name) != example.fires)
      return example.fires ? "the rule does not fire: " + why_it_stays(rule, result.history)
                           : "the rule fires";
    return compare_runs(rule, *before, *after);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace shapewright
