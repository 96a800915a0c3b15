// Target profiles: found by name or path, listed, and held against a graph.
#include "shapewright/targets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/api/verbs/pipeline.h"
#include "engine/report/summary.h"

namespace sw {

using namespace detail;

namespace {

/// A built-in name wins, so `./tvm` is the way to a file of such a name.
ir::Target find_target(const std::string& name) {
  if (auto builtin = ir::builtin_target(name)) return std::move(*builtin);
  std::error_code ignored;
  if (name.find_first_of("/.") == std::string::npos && !std::filesystem::exists(name, ignored)) {
    throw ir::Error(fmt::format("there is no target '{}'; give the path of a profile, or one of {}",
                                ir::printable(name), fmt::join(ir::builtin_target_names(), ", ")));
  }
  return ir::parse_target(read_rule_file(name), name);
}

Target described(const ir::Target& target) {
  return {target.name, target.describes, target.is_tested, target.falls_back};
}

}  // namespace

void detail::aim_at_target(ir::OptimizeOptions& options, const std::string& target) {
  const ir::Target& found = options.target.emplace(find_target(target));
  options.disabled.insert(options.disabled.end(), found.disabled.begin(), found.disabled.end());
}

std::vector<Target> list_targets() {
  std::vector<Target> targets;
  for (const std::string& name : ir::builtin_target_names()) targets.push_back(described(find_target(name)));
  return targets;
}

std::vector<TargetCheck> check_targets(const Graph& graph, const std::vector<std::string>& targets,
                                       const Progress& progress) try {
  const std::shared_ptr<State> state = Whole(graph, "checked")->copy();
  state->infer(progress);
  std::vector<TargetCheck> checks;
  for (const std::string& name : targets.empty() ? ir::builtin_target_names() : targets) {
    const ir::Target target = find_target(name);
    TargetCheck& check = checks.emplace_back(
        TargetCheck{described(target), ir::public_refusals(ir::find_refusals(*state->analysis, target))});
    if (!check.refusals.empty())
      check.after_optimize = optimize(graph, {.progress = progress, .target = name}).report.refusals;
  }
  return checks;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw
