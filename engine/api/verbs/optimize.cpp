// The one pipeline: rewrite, annotate, report, check, and only then write.
#include "engine/api/verbs/array_files.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/formats/files/output_file.h"
#include "engine/formats/model_file.h"
#include "engine/report/summary.h"
#include "engine/report/views.h"
#include "engine/verify/rules/rule_prover.h"

namespace sw {

using namespace detail;

namespace {

/// Those of the context and the files, and then the built-in ones; or none, if only those are to run.
std::vector<ir::Rule> all_rules(const State& state, const OptimizeOptions& options) {
  std::vector<ir::Rule> rules;
  if (state.extensions && state.extensions->rules) rules = *state.extensions->rules;
  for (const std::filesystem::path& path : options.rules)
    std::ranges::move(ir::load_rules(read_rule_file(path), path), std::back_inserter(rules));
  return rules.empty() ? rules : ir::with_builtin_rules(std::move(rules));
}

ir::OptimizeOptions engine_options(const State& state, const OptimizeOptions& options,
                                   std::span<const ir::Rule> rules) {
  ir::OptimizeOptions chosen{.analysis = state.options,
                             .rules = rules.empty() ? ir::builtin_rules() : rules,
                             .keep_checks = options.keep_checks,
                             .keep_static_slices = options.static_slices || ir::is_text_path(options.output),
                             .keep = options.keep,
                             .disabled = options.disable,
                             .stop_after = options.stop_after,
                             .has_leftovers = state.source && state.source->is_built,
                             .exact = options.exact,
                             .max_growth = options.max_growth,
                             .record = !options.emit_proofs.empty()};
  chosen.analysis.progress = hook_of(options.progress);
  if (!options.target.empty()) aim_at_target(chosen, options.target);
  return chosen;
}

bool wants_check(const OptimizeOptions& options) {
  const CheckOptions& given = options.check_with;
  const CheckOptions usual;
  return options.check || !given.arrays.empty() || !given.files.empty() || given.rtol != usual.rtol ||
         given.atol != usual.atol;
}

/// `state` is not yet inferred, and becomes the result. `original` is a copy of it if there is to be a check.
Optimized run_pipeline(State& state, State* original, const OptimizeOptions& options,
                       const Listener& listener) try {
  const std::vector<ir::Rule> rules = all_rules(state, options);
  const ir::Census as_given = options.opset ? ir::take_census(*state.model) : ir::Census();
  if (options.opset)
    in_file(state, [&] { move_to_opset(state, *options.opset, engine_options(state, options, rules)); });
  const ir::FileUses files = file_uses(*state.model, options);
  ir::OptimizeOptions chosen = engine_options(state, options, rules);
  std::optional<ir::OutputFile> page;
  if (!options.report.empty()) page.emplace(options.report);
  const auto proofs =
      options.emit_proofs.empty() ? nullptr : std::make_unique<ir::ProofFiles>(options.emit_proofs);
  ir::dump::Story story;
  if (page || listener) story.listen(chosen);

  ir::Optimization result;
  Report report;
  in_file(state, [&] {
    result = ir::optimize(*state.model, chosen);
    result.analysis->drop_progress_hook();
    if (options.opset) result.before = as_given;
    state.warnings = ir::annotate_and_warn(*result.analysis);
    std::ranges::copy(state.conversion_warnings, std::back_inserter(*state.warnings));
    ir::fit_annotations(*state.model, chosen.target);
    state.keep_as_declared();  // what was assumed is now in the input types and the metadata
    report = make_report(result);
    for (const auto& [name, count] : state.source_steps) report.steps[name] += count;
    report.warnings = *state.warnings;
    if (options.require_static) require_static(report, *result.analysis);
    if (original)
      report.checked = compare(*original, *state.copy(), options.check_with, options.progress, proofs.get());
    if (page || listener) story.finish(result);
    if (listener) listener(story, report);
  });

  if (proofs) {
    proofs->add_rewrites(result.history, chosen.rules);
    proofs->check_against(files);
    proofs->make_folder();
  }
  if (page) {
    page->write(report_html(story, report, state.path));
    page->close();
  }
  state.analysis = std::move(result.analysis);
  const Graph graph = Access::handle(state, state.model->graph);
  if (!options.output.empty()) report.bytes_after = save(graph, options.output);
  report.bytes_before = std::exchange(state.bytes, report.bytes_after);
  if (page) page->commit();
  if (proofs) proofs->write();
  return {graph, std::move(report)};
} catch (...) {
  rethrow_as_public();
}

}  // namespace

ir::FileUses detail::file_uses(const ir::Model& model, const OptimizeOptions& options) {
  ir::FileUses files(model);
  for (const std::filesystem::path& path : options.rules) files.reads(path, "--rules");
  if (std::error_code ignored; std::filesystem::is_regular_file(options.target, ignored))
    files.reads(options.target, "--target");
  for (const std::string& source : options.check_with.files)
    files.reads(file_of(source, *model.graph), "--check-inputs");
  files.writes_model(options.output);
  files.writes(options.report, "--report", ir::FileFormat::html);
  files.writes(options.emit_proofs, "--emit-proofs");
  return files;
}

Optimized detail::optimize_copy(const Graph& graph, const OptimizeOptions& options,
                                const Listener& listener) {
  std::shared_ptr<State> twin;
  {
    const Whole source(graph, "optimized");
    source->require_weights("optimizing");
    twin = source->copy();
    twin->source = source->shared_from_this();
    twin->source_steps = own_steps(*source);
  }
  return run_pipeline(*twin, wants_check(options) ? copy_to_run(graph).get() : nullptr, options, listener);
}

Optimized optimize(const Graph& graph, const OptimizeOptions& options) {
  return optimize_copy(graph, options, nullptr);
}

Optimized optimize(Graph&& graph, const OptimizeOptions& options) {
  const std::shared_ptr<State> state = Access::state(graph).shared_from_this();
  const bool is_only_handle = state.use_count() == 2;
  // A page numbers its tensors as the copy does, so that it is the same from every call.
  const bool needs_copy =
      !is_only_handle || !state->put_off || state->put_off->failure || !options.report.empty();
  if (needs_copy) return optimize_copy(graph, options, nullptr);
  state->require_weights("optimizing");
  const auto original = wants_check(options) ? copy_to_run(graph) : nullptr;
  const Graph consumed = std::move(graph);
  state->put_off.reset();
  return run_pipeline(*state, original.get(), options, nullptr);
}

}  // namespace sw
