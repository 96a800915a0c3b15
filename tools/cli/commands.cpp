#include "tools/cli/commands.h"

#include <fmt/core.h>

#include "engine/analysis/annotate.h"
#include "engine/analysis/open_stacks.h"
#include "engine/io/model_file.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "tools/cli/model_formats.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/proof_files.h"
#include "tools/cli/report.h"
#include "tools/cli/report_page.h"
#include "tools/cli/terminal.h"

namespace shapewright {
namespace {

void print_report(const Report& report, bool json, const std::string& output) {
  print_to(report_stream(output), json ? to_json(report) : to_text(report),
           json ? Highlight::none : Highlight::report);
}

}  // namespace

void annotate_and_warn(const Analysis& analysis, const std::string& path) {
  constexpr size_t kMostWarnings = 3;
  for (const Value* output : find_open_stacks(analysis).outputs) {
    print_to(stderr,
             fmt::format("{}: warning: '{}' and all that it is computed from stay as they are\n"
                         "  if its Loop makes no trip, ONNX Runtime's own inference shapes the result; "
                         "annotate its shape, or assume a trip\n",
                         path, printable(output->name)));
  }
  const std::vector<StaleAnnotation> stale = annotate(analysis);
  for (const auto& [value, stated, proved] : std::span(stale).first(std::min(stale.size(), kMostWarnings))) {
    print_to(stderr, fmt::format("{}: warning: '{}' has the stale annotation {}; it is {}\n", path,
                                 printable(value), stated, proved));
  }
  if (stale.size() > kMostWarnings) {
    print_to(stderr,
             fmt::format("{}: warning: {} more annotations are stale\n", path, stale.size() - kMostWarnings));
  }
}

void refuse_to_overwrite(const Model& model, const std::string& path) {
  for (const std::string& source : model.source_files) {
    std::error_code missing;
    if (std::filesystem::equivalent(source, path, missing))
      throw Error(path + ": this file is part of the input; write to another");
  }
}

void exit_without_cleanup() { std::exit(0); }

void in_file(const std::string& path, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  } catch (const ExprOverflow& error) {
    throw Error(path + ": " + error.what());
  }
}

OpenModel::OpenModel(const GraphFlags& flags) : model(read_input(flags)) {
  const ProgressBar bar;
  in_file(flags.input, [&] { analysis = std::make_unique<Analysis>(*model, bar.watching(flags.analysis)); });
}

void optimize_command(const OptimizeFlags& flags, const ResultCheck& check) {
  const std::vector<Rule> own_rules = load_rule_files(flags.rewrite);
  const std::unique_ptr<Model> model = read_input(flags);
  OptimizeOptions options = optimize_options(flags.rewrite, own_rules);
  options.analysis = flags.analysis;
  options.keep_static_slices = is_text_path(flags.output);
  options.record = !flags.proofs.empty();
  std::optional<ReportPage> page;
  if (!flags.report.empty()) page.emplace(flags, *model, options);
  Optimization result;
  in_file(flags.input, [&] {
    const ProgressBar bar;
    options.analysis = bar.watching(options.analysis);
    result = optimize(*model, options);
    if (flags.require_static) require_static(result);
  });
  annotate_and_warn(*result.analysis, flags.input);
  Report report = make_report(*result.analysis);
  report.optimization = &result;
  if (check) in_file(flags.input, [&] { report.checked = check(*model); });
  if (!flags.proofs.empty()) write_proofs(flags.proofs, result.history, options.rules);
  if (page) page->write(result);
  save_model(*model, flags.output);
  if (page) page->commit();
  print_report(report, flags.json, is_standard_output(flags.report) ? flags.report : flags.output);
  exit_without_cleanup();
}

void infer_command(const InferFlags& flags) {
  const OpenModel open(flags);
  if (!flags.output.empty() && !is_text_path(flags.output))
    in_file(flags.input, [&] { expand_own_ops(*open.analysis); });
  annotate_and_warn(*open.analysis, flags.input);
  if (!flags.output.empty()) save_model(*open.model, flags.output);
  const Report report = make_report(*open.analysis);
  print_report(report, flags.json, flags.output);
  exit_without_cleanup();
}

}  // namespace shapewright
