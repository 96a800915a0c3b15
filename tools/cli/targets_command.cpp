// `targets list` and `targets check`.
#include <algorithm>

#include "shapewright/targets.h"
#include "tools/cli/flags.h"
#include "tools/cli/models.h"

namespace sw::cli {
namespace {

struct CheckFlags {
  Input input;
  std::vector<std::string> targets;
  bool json = false;
};

/// Returns whether every target that was named takes the model. An overview of all has nothing to fail.
bool check_command(const CheckFlags& flags) {
  const std::vector<TargetCheck> checks =
      with_model(flags.input, [&](const Graph& graph, const Progress& progress) {
        return check_targets(graph, flags.targets, progress);
      });
  print(stdout, checks, flags.json);
  return flags.targets.empty() ||
         std::ranges::all_of(checks, [](const TargetCheck& check) { return check.refusals.empty(); });
}

}  // namespace

void add_targets(CLI::App& app, int& status) {
  CLI::App* targets =
      app.add_subcommand("targets", "List the back ends that are described, or check a model for them");
  targets->require_subcommand(1)->footer("Example:\n  shapewright targets check model.onnx --target tvm");
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App* list = targets->add_subcommand("list", "Name the built-in profiles");
  list->add_flag("--json", flags->json, "Print them as JSON");
  list->callback([flags] { print(stdout, list_targets(), flags->json); });
  CLI::App* check = add_graph_command(
      *targets, "check", "List the nodes that a back end would not take, and the cures", "", flags->input);
  check->footer(targets->get_footer());
  check
      ->add_option("--target", flags->targets,
                   "A built-in profile or a file; repeatable. By default, all built-in ones")
      ->type_name("NAME|FILE")
      ->allow_extra_args(false);
  check->add_flag("--json", flags->json, "Print the findings as JSON");
  check->callback([flags, &status] { status = check_command(*flags) ? 0 : 1; });
}

}  // namespace sw::cli
