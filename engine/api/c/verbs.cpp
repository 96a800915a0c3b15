// The C functions that optimize, check, show, lower and run a whole graph.
#include "engine/api/c/arena.h"
#include "shapewright/dump.h"
#include "shapewright/explain.h"
#include "shapewright/lower.h"
#include "shapewright/rules.h"
#include "shapewright/verify.h"

using namespace sw;
using namespace sw::c;

namespace {

CheckOptions check_options(const sw_check_options* options) {
  const sw_check_options given = read_sized(options, "options");
  CheckOptions chosen{named_tensors(given.names, given.arrays, given.array_count),
                      texts(given.files, given.file_count, "files")};
  if (given.rtol) chosen.rtol = *given.rtol;
  if (given.atol) chosen.atol = *given.atol;
  chosen.progress = progress_of(given.progress, given.user);
  return chosen;
}

OptimizeOptions optimize_options(const sw_optimize_options* options) {
  const sw_optimize_options given = read_sized(options, "options");
  return {.keep_checks = given.keep_checks != 0,
          .static_slices = given.static_slices != 0,
          .keep = texts(given.keep, given.keep_count, "keep"),
          .disable = texts(given.disable, given.disable_count, "disable"),
          .stop_after = given.stop_after ? std::optional(*given.stop_after) : std::nullopt,
          .progress = progress_of(given.progress, given.user),
          .rules = texts<std::filesystem::path>(given.rules, given.rule_count, "rules"),
          .require_static = given.require_static != 0,
          .check = given.check != 0 || given.check_with != nullptr,
          .check_with = check_options(given.check_with),
          .exact = given.exact != 0,
          .max_growth = given.max_growth ? std::optional(*given.max_growth) : std::nullopt,
          .output = text_or_empty(given.output),
          .report = text_or_empty(given.report),
          .emit_proofs = text_or_empty(given.emit_proofs),
          .target = text_or_empty(given.target),
          .opset = given.opset ? std::optional(*given.opset) : std::nullopt};
}

sw_report report_of(const Report& report, Arena& arena) {
  const auto census = [](const Report::Census& counts) {
    return sw_census{counts.nodes, counts.slices, counts.dynamic_slices};
  };
  std::vector<std::string> reasons;
  reasons.reserve(report.still_dynamic.size());
  for (const auto& slice : report.still_dynamic) reasons.push_back(slice.node + ": " + slice.reason);
  std::vector<sw_size> offers;
  offers.reserve(report.offers.size());
  const auto gain = [](const Report::Offer& offer) {
    return offer.slices + offer.reshapes + offer.checks + offer.ranks;
  };
  for (const Report::Offer& offer : report.offers)
    offers.push_back({arena.keep(offer.assumption), static_cast<int64_t>(gain(offer))});
  std::vector<std::string> checks;
  checks.reserve(report.kept_checks.size());
  for (const auto& check : report.kept_checks) checks.push_back(check.node + ": " + check.fact);
  return {0,
          census(report.before),
          census(report.after),
          arena.keep_each(Sizes(report.steps.begin(), report.steps.end())),
          report.steps.size(),
          arena.keep_each(reasons),
          reasons.size(),
          arena.keep_array(offers),
          offers.size(),
          arena.keep_each(checks),
          checks.size(),
          gain(report.trust_names.value_or(Report::Offer{}))};
}

/// Checks where the results go before `run` writes any file.
template <class Run>
void give_optimized(sw_report* report, sw_graph** result, std::shared_ptr<Arena> source, const Run& run) {
  sw_graph*& target = required(result, "result");
  if (report) known_size(report, "report");
  Optimized better = run();
  const auto arena = std::make_shared<Arena>();
  arena->source = std::move(source);
  if (report) write_sized(report, report_of(better.report, *arena), "report");
  arena->report = std::move(better.report);
  target = new_graph(better.graph, arena);
}

}  // namespace

void sw_text_free(char* text) { std::free(text); }

sw_status* sw_optimize(const sw_graph* graph, const sw_optimize_options* options, sw_report* report,
                       sw_graph** result) {
  return guarded([&] {
    give_optimized(report, result, required(graph, "graph").owned,
                   [&] { return optimize(graph->graph, optimize_options(options)); });
  });
}

sw_status* sw_optimize_consuming(sw_graph* graph, const sw_optimize_options* options, sw_report* report,
                                 sw_graph** result) {
  return guarded([&] {
    Graph taken = required(graph, "graph").graph;
    sw_graph_free(graph);
    give_optimized(report, result, nullptr,
                   [&] { return optimize(std::move(taken), optimize_options(options)); });
  });
}

sw_status* sw_check(const sw_graph* original, const sw_graph* result, const sw_check_options* options,
                    size_t* compared) {
  return guarded([&] {
    const Report::Checked checked =
        check(required(original, "original").graph, required(result, "result").graph, check_options(options));
    if (compared) *compared = checked.same.size();
  });
}

sw_status* sw_graph_report(const sw_graph* graph, int json, char** text) {
  return give_text(text, [&] {
    const std::optional<Report>& kept = required(graph, "graph").arena->report;
    const auto print = [&](const Report& report) { return json != 0 ? to_json(report) : to_text(report); };
    return kept && graph->owned ? print(*kept) : print(describe(graph->graph));
  });
}

sw_status* sw_explain(const sw_graph* graph, const char* tensor, int json, char** text) {
  return give_text(text, [&] {
    const auto explanations = explain(required(graph, "graph").graph, c::text(tensor, "tensor"));
    return json != 0 ? to_json(explanations) : to_text(explanations);
  });
}

sw_status* sw_verify(const sw_graph* first, const sw_graph* second, const sw_verify_options* options,
                     int* verdict, int json, char** text) {
  return give_text(text, [&] {
    const sw_verify_options given = read_sized(options, "options");
    int& result = required(verdict, "verdict") = SW_VERDICT_UNKNOWN;
    VerifyOptions chosen{.by_position = given.by_position != 0,
                         .output = text_or_empty(given.output),
                         .progress = progress_of(given.progress, given.user),
                         .report = text_or_empty(given.report),
                         .emit_proofs = text_or_empty(given.emit_proofs),
                         .exact = given.exact != 0};
    if (given.rtol) chosen.rtol = *given.rtol;
    if (given.atol) chosen.atol = *given.atol;
    const Verification found =
        verify(required(first, "first").graph, required(second, "second").graph, chosen);
    result = found.verdict;
    return json != 0 ? to_json(found) : to_text(found);
  });
}

sw_status* sw_dump(const sw_graph* graph, const sw_dump_options* options, char** text) {
  return give_text(text, [&] {
    const sw_dump_options given = read_sized(options, "options");
    DumpOptions chosen{.format = text_or_empty(given.format),
                       .brief = given.brief != 0,
                       .around = optional_text(given.around),
                       .rewrites = given.rewrites != 0,
                       .rule = texts(given.rule, given.rule_count, "rule"),
                       .step = optional_text(given.step),
                       .why_not = optional_text(given.why_not),
                       .output = text_or_empty(given.output),
                       .optimize = optimize_options(given.optimize)};
    if (given.depth) chosen.depth = *given.depth;
    return dump(required(graph, "graph").graph, chosen);
  });
}

sw_status* sw_lower(const sw_graph* graph, const sw_lower_options* options, char** text) {
  return give_text(text, [&] {
    const sw_lower_options given = read_sized(options, "options");
    LowerOptions chosen{.output = text_or_empty(given.output)};
    if (given.to) chosen.to = given.to;
    return lower(required(graph, "graph").graph, chosen).text;
  });
}

sw_status* sw_rules(const char* action, const char* const* files, size_t file_count, size_t* failed,
                    char** text) {
  return give_text(text, [&] {
    const std::string_view name = c::text(action, "action");
    const auto verb = name == "list"    ? list_rules
                      : name == "prove" ? prove_rules
                      : name == "test"  ? test_rules
                                        : nullptr;
    if (!verb) throw BadOptions("the action is list, prove or test");
    size_t& wrong = required(failed, "failed") = 0;
    std::string lines;
    for (const RuleResult& result : verb(texts<std::filesystem::path>(files, file_count, "files"))) {
      lines += result.text;
      wrong += result.passed ? 0 : 1;
    }
    return lines;
  });
}

sw_status* sw_run_files(const sw_graph* graph, const sw_run_files_options* options, char** text) {
  return give_text(text, [&] {
    const sw_run_files_options given = read_sized(options, "options");
    return run_files(required(graph, "graph").graph,
                     {texts(given.inputs, given.input_count, "inputs"), text_or_empty(given.outputs),
                      given.profile != 0, run_options(given.run)});
  });
}
