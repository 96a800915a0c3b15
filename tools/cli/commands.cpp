#include "tools/cli/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "shapewright/explain.h"
#include "shapewright/rules.h"
#include "tools/cli/models.h"

namespace sw::cli {
namespace {

/// Taking a large graph apart first would take a tenth of the whole time.
[[noreturn]] void exit_without_cleanup() { std::exit(0); }

}  // namespace

void optimize_command(const Input& input, OptimizeOptions options, bool json) {
  const Optimized result = with_model(input, [&](Graph graph, const Progress& progress) {
    options.progress = progress;
    return optimize(std::move(graph), options);
  });
  warn(input, result.report.warnings);
  print(report_stream(is_standard_output(options.report) ? options.report : options.output), result.report,
        json);
  exit_without_cleanup();
}

bool verify_command(const Input& first, const std::string& second, VerifyOptions options, bool json) {
  const Verification found = with_model(first, [&](const Graph& graph, const Progress& progress) {
    options.progress = progress;
    const LoadOptions loading{.freeze_initializers = first.options.freeze_initializers,
                              .signature = first.options.signature,
                              .lazy = true,
                              .map_weights = true};
    try {
      return verify(graph, Graph::load(second, loading), options);
    } catch (const BrokenGraph& broken) {
      return verify(graph, broken, options);
    }
  });
  print(report_stream(is_standard_output(options.report) ? options.report : options.output), found, json);
  return static_cast<bool>(found);
}

void infer_command(const Input& input, const std::string& output, bool json) {
  const Optimized result = with_model(input, [](const Graph& graph, const Progress&) {
    return Optimized{graph, describe(graph)};
  });
  warn(input, result.report.warnings);
  if (!output.empty()) result.graph.save(output);
  print(report_stream(output), result.report, json);
  exit_without_cleanup();
}

void explain_command(const Input& input, const std::string& tensor, bool json) {
  const auto [explanations, warnings] = with_model(input, [&](const Graph& graph, const Progress&) {
    return std::pair{explain(graph, tensor), graph.warnings()};
  });
  warn(input, warnings);
  print(stdout, explanations, json);
}

void dump_command(const Input& input, DumpOptions options) {
  options.format = dump_format(options);
  const bool is_text = options.format == "text";
  options.brief = options.brief || (is_text && options.output.empty() && isatty(STDOUT_FILENO) != 0);
  if (is_standard_output(options.output)) options.output.clear();
  const bool is_graph = !shows_rewrites(options);
  const auto [view, warnings] = with_model(input, [&](const Graph& graph, const Progress& progress) {
    options.optimize.progress = progress;
    return std::pair{dump(graph, options), is_graph ? graph.warnings() : std::vector<std::string>()};
  });
  warn(input, warnings);
  if (options.output.empty())
    print_to(stdout, view, !is_text ? Highlight::none : is_graph ? Highlight::graph : Highlight::report);
}

void lower_command(const Input& input, const LowerOptions& options) {
  const auto [text, requirements] =
      with_model(input, [&](const Graph& graph, const Progress&) { return lower(graph, options); });
  if (options.output.empty()) return print_to(stdout, text, Highlight::none);
  if (requirements.empty()) return;
  std::string report = "requires\n";
  for (const std::string& requirement : requirements) report += "  " + requirement + "\n";
  print_to(report_stream(options.output),
           report + "  The function's types do not show these facts, and it does not check them.\n");
}

void run_command(const Input& input, RunFilesOptions options) {
  print_to(report_stream(options.outputs),
           with_model(input, [&](const Graph& graph, const Progress& progress) {
             options.run.progress = progress;
             return run_files(graph, options);
           }));
}

void rules_command(const std::string& action, const std::vector<std::filesystem::path>& files) {
  const auto results = action == "prove"  ? prove_rules(files)
                       : action == "test" ? test_rules(files)
                                          : list_rules(files);
  for (const RuleResult& result : results) print_to(stdout, result.text);
  const auto failed = std::ranges::count(results, false, &RuleResult::passed);
  if (failed > 0 && action != "list")
    throw Error(fmt::format("{} of {} rules failed", failed, results.size()));
}

}  // namespace sw::cli
