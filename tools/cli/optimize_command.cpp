#include "tools/cli/optimize_command.h"

#include "engine/formats/model_file.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "tools/cli/command_files.h"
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

/// Taking a large graph apart first would take a tenth of the whole time.
[[noreturn]] void exit_without_cleanup() { std::exit(0); }

}  // namespace

void optimize_command(const OptimizeFlags& flags, const ResultCheck& check) {
  const std::vector<Rule> own_rules = load_rule_files(flags.rewrite);
  const std::unique_ptr<Model> model = read_input(flags);
  CommandFiles files(*model);
  for (const std::string& path : flags.rewrite.rule_files) files.reads(path, "--rules");
  files.writes_model(flags.output);
  files.writes(flags.report, "--report", FileFormat::html);
  files.writes(flags.proofs, "--emit-proofs");
  OptimizeOptions options = optimize_options(flags.rewrite, own_rules);
  options.analysis = flags.analysis;
  options.keep_static_slices = is_text_path(flags.output);
  options.record = !flags.proofs.empty();
  std::optional<ReportPage> page;
  if (!flags.report.empty()) page.emplace(flags, options);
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
  if (!flags.proofs.empty()) write_proofs(flags.proofs, result.history, options.rules, files);
  if (page) page->write(result);
  save_model(*model, flags.output);
  if (page) page->commit();
  print_report(report, flags.json, is_standard_output(flags.report) ? flags.report : flags.output);
  exit_without_cleanup();
}

void infer_command(const InferFlags& flags) {
  const OpenModel open(flags);
  CommandFiles(*open.model).writes_model(flags.output);
  if (!flags.output.empty() && !is_text_path(flags.output))
    in_file(flags.input, [&] { expand_own_ops(*open.analysis); });
  annotate_and_warn(*open.analysis, flags.input);
  if (!flags.output.empty()) save_model(*open.model, flags.output);
  const Report report = make_report(*open.analysis);
  print_report(report, flags.json, flags.output);
  exit_without_cleanup();
}

}  // namespace shapewright
