#include "shapewright/optimize.h"

#include "engine/analysis/annotate.h"
#include "engine/api/state.h"
#include "engine/rewrite/optimize.h"
#include "engine/verify/rules/rule_prover.h"
#include "solver/expr/spelled.h"

namespace sw {

using namespace detail;

namespace {

Report report_of(const ir::Optimization& result) {
  const auto census = [](const ir::Census& counts) {
    return Report::Census{counts.nodes, counts.slices, counts.dynamic_slices};
  };
  Report report{census(result.before), census(result.after), {result.steps.begin(), result.steps.end()}};
  for (const ir::DynamicSlice& slice : result.dynamic_slices)
    report.still_dynamic.push_back({slice.node, slice.reason});
  for (const ir::Offer& offer : result.offers.assumptions)
    report.offers.push_back({to_string(offer.assumption), offer.slices, offer.reshapes, offer.checks});
  for (const auto& [node, condition] : result.kept_checks)
    report.kept_checks.push_back({node, to_string(ir::spelled(condition))});
  if (const auto& names = result.offers.names)
    report.trust_names = {"", names->slices, names->reshapes, names->checks};
  return report;
}

}  // namespace

Optimized optimize(const Graph& graph, const OptimizeOptions& options) try {
  const auto state = with(graph, [](State& source, const ir::Region& region) {
    if (&region != source.model->graph) throw Error("a subgraph cannot be optimized on its own");
    auto twin = source.copy();
    twin->source = source.shared_from_this();
    return twin;
  });
  ir::OptimizeOptions chosen{.analysis = state->options,
                             .keep_checks = options.keep_checks,
                             .keep_static_slices = options.static_slices,
                             .keep = options.keep,
                             .disabled = options.disable,
                             .stop_after = options.stop_after,
                             .has_leftovers = state->source->is_built};
  chosen.analysis.progress = hook_of(options.progress);
  std::vector<ir::Rule> rules;
  if (state->extensions && state->extensions->rules)
    chosen.rules = rules = ir::with_builtin_rules(*state->extensions->rules);
  ir::Optimization result = ir::optimize(*state->model, chosen);
  state->analysis = std::move(result.analysis);
  state->analysis->drop_progress_hook();
  // What was assumed is now in the input types and the metadata.
  ir::annotate(*state->analysis);
  state->keep_as_declared();
  return {Access::handle(*state, state->model->graph), report_of(result)};
} catch (...) {
  rethrow_as_public();
}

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
