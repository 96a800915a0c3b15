#include "engine/rewrite/optimize.h"

#include <algorithm>

#include "engine/analysis/disputes/disputed_sizes.h"
#include "engine/analysis/disputes/open_stacks.h"
#include "engine/ir/order.h"
#include "engine/ops/opaque.h"
#include "engine/rewrite/passes/control/flatten.h"
#include "engine/rewrite/passes/control/sequences.h"
#include "engine/rewrite/passes/disputes/faulty_fusions.h"
#include "engine/rewrite/passes/disputes/updates_in_place.h"
#include "engine/rewrite/passes/folding/fold_constants.h"
#include "engine/rewrite/passes/local_names.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "engine/rewrite/passes/passes.h"
#include "engine/rewrite/passes/sizes/rebuild_shapes.h"
#include "engine/rewrite/rules/driver.h"
#include "engine/rewrite/targets/legalise.h"
#include "engine/rewrite/tensor_rules/driver.h"

namespace shapewright {
namespace {

/// One pass opens chances for another, so they go round until a round takes no step.
constexpr int kMostRounds = 12;
constexpr int kMostTurns = 4;

void check_names(const OptimizeOptions& options) {
  for (const std::string& name : options.disabled) {
    if (!is_step(name, options.rules))
      throw Error("there is no rule or pass named '" + printable(name) +
                  "' to disable; 'shapewright rules list' names them");
  }
}

/// This comes first, because a dead branch has no facts to give.
void remove_unused_nodes(Editor& editor, bool keep_checks) {
  const std::vector<Node*> dead = editor.dead_code();
  if (!dead.empty() && !keep_checks) editor.step(kRemoveDeadCode, dead, [&] { editor.remove_dead_code(); });
  // Those that stay have taught no facts, and so are not fit to be rewritten.
  editor.keep(dead_nodes(editor.model(), *editor.model().graph));
}

/// Runs the passes in turn until none has anything left to do.
class Rounds {
 public:
  Rounds(Editor& editor, const OptimizeOptions& options, Folding& folding, FailedMatches& failures)
      : editor_(editor),
        journal_(editor.journal()),
        options_(options),
        folding_(folding),
        forms_(editor.analysis()),
        failures_(failures),
        tensor_rules_(editor, options.rules, options.exact, options.target ? &*options.target : nullptr) {}

  void run() {
    size_t inferred_at = journal_.size();
    for (int round = 0; round < kMostRounds; ++round) {
      const size_t steps = journal_.size();
      run_round();
      if (journal_.size() > steps) continue;
      drop_output_identities(editor_);
      if (journal_.size() > inferred_at && may_read_otherwise()) {
        infer_again();
        inferred_at = journal_.size();
      } else if (journal_.size() == steps) {
        break;
      }
    }
    tensor_rules_.note_misses();
  }

 private:
  /// Whether a later run could see the graph, now that it has changed, in other terms: fresh symbols are
  /// named after tensors, and the form of an expression with cases depends on the way to it.
  bool may_read_otherwise() const {
    const auto is_fresh = [](const SymbolOrigin& origin) { return origin.node != nullptr; };
    const auto has_cases = [](const Element& element) { return element.numerator.has_cases(); };
    const auto computes_cases = [&](const Node* node) {
      const Value* result = node->outputs.empty() ? nullptr : node->outputs[0];
      return result && result->contents && std::ranges::any_of(*result->contents, has_cases);
    };
    return std::ranges::any_of(editor_.analysis().symbols().all(), is_fresh) ||
           std::ranges::any_of(editor_.nodes(), computes_cases);
  }

  /// A pass is skipped if no step has been taken since it last began.
  bool is_due(std::string_view pass) {
    const auto [entry, is_first] = begun_at_.try_emplace(pass, journal_.size());
    return std::exchange(entry->second, journal_.size()) != journal_.size() || is_first;
  }

  void infer_again() {
    editor_.remove_dead_code();
    editor_.infer_again();
    editor_.keep(nodes_with_unlearned_demands(editor_.analysis()));
    begun_at_.clear();
  }

  void run_round() {
    const size_t steps = journal_.size();
    if (is_due(kTakeDecidedBranch.name)) take_decided_branches(editor_);
    if (is_due(kDropIdentity.name)) drop_identities(editor_);
    if (is_due(kFoldKnownContents.name)) fold_known_contents(editor_);
    // Before folding, which would store a Tile that broadcasting makes idle.
    if (is_due("rules over tensors")) tensor_rules_.run();
    if (is_due(kFoldConstants.name) && fold_constants(editor_, folding_)) return infer_again();
    if (is_due(kConstantReshapeTarget.name)) fix_reshape_targets(editor_);
    if (journal_.size() > steps) editor_.remove_dead_code();
    if (is_due(kDissolveSequence.name) && dissolve_sequences(editor_)) return infer_again();
    if (is_due(kMergeConstants.name)) merge_constants(editor_);
    if (is_due(kMergeDuplicates.name) && merge_duplicates(editor_)) return infer_again();
    if (!is_due(kRebuildShapes.name)) return;
    apply_rules(editor_, forms_, failures_, options_.rules);
    rebuild_shapes(editor_, write_slices(editor_, forms_, options_.keep_static_slices));
    forms_.forget_operands();
  }

  Editor& editor_;
  const Journal& journal_;
  const OptimizeOptions& options_;
  Folding& folding_;
  SliceForms forms_;
  FailedMatches& failures_;
  terms::Driver tensor_rules_;
  std::map<std::string_view, size_t> begun_at_;
};

/// One stage of the work on a graph, and what lasts from one attempt at it to the next.
struct Stage {
  Folding& folding;
  bool legalises = false;
  /// Whether the result is proved to keep each demand, and none rests on what the kept nodes read.
  bool is_proved = true;
  FailedMatches* failures = nullptr;
};

/// Returns whether there is more to do: the nodes that were kept for a Loop's stack are free once nothing
/// reads it.
bool rewrite(Analysis& analysis, Journal& journal, const OptimizeOptions& options, Stage stage,
             std::span<Node* const> checks, std::span<const std::string> tensors) {
  Editor editor(analysis, journal, tensors);
  editor.keep_as_checks(checks, options.keep);
  FaultyFusions fusions(editor);
  if (options.keep_refusals) editor.keep(unused_failing_nodes(analysis));
  remove_unused_nodes(editor, options.keep_checks);
  keep_updates_in_place(editor);
  const OpenStacks stacks = find_open_stacks(analysis);
  editor.keep(stacks.nodes);
  editor.keep(nodes_with_disputed_sizes(analysis.model()));
  expand_own_ops(editor, options.keep_static_slices);
  if (stage.legalises) {
    legalise(editor, options.target.value(), options.rules, stage.folding,
             stage.is_proved && !options.keep_checks);
  } else {
    Rounds(editor, options, stage.folding, *stage.failures).run();
  }
  fusions.part_new_pairs();
  settle_operands(editor);
  return !stacks.outputs.empty() && find_open_stacks(analysis).outputs.size() < stacks.outputs.size();
}

/// Makes the graph whose demands count: ops of our own are written as ONNX, and leftovers go.
void prepare(Analysis& analysis, Journal& journal, const OptimizeOptions& options) {
  if (analysis.model().opset(kOwnDomain) == 0 && !options.has_leftovers) return;
  Editor editor(analysis, journal, options.keep);
  if (options.has_leftovers) remove_unused_nodes(editor, options.keep_checks);
  expand_own_ops(editor, options.keep_static_slices);
}

/// The facts at hand are the demands, unless something other than the nodes in use has had a say.
Demands demands_of(Analysis& analysis) {
  const Model& model = analysis.model();
  const auto computes = [](const Node* node) { return !node->is("Constant"); };
  if (analysis.stored_facts().empty() && model.opset(kOwnDomain) == 0 &&
      std::ranges::none_of(dead_nodes(model, *model.graph), computes))
    return Demands(analysis);
  const auto restore = analysis.checkpoint();
  try {
    analysis.infer_demands();
  } catch (const Error&) {  // the unused nodes rule out every run, so theirs are no demands on sizes
    restore();
  }
  Demands demands(analysis);
  restore();
  return demands;
}

/// Rewrites until the result refuses what the original does. Returns whether `analysis` is then of the
/// demands.
bool rewrite_with_demands(Analysis& analysis, Journal& journal, const OptimizeOptions& options, Stage stage,
                          Demands& demands) {
  bool is_fresh = false;
  const auto attempt = [&, budget = stage.folding.budget](Journal& steps) {
    stage.folding.budget = budget;
    stage.is_proved = !demands.keeps_everything();
    const std::vector<Node*> checks = demands.nodes_to_keep();
    std::vector<std::string> tensors = options.keep;
    for (const Value* value : demands.checked_values()) tensors.push_back(value->name);
    while (rewrite(analysis, steps, options, stage, checks, tensors)) continue;
    demands.add_later_ones(analysis);
    is_fresh = !demands.empty();
    if (is_fresh) analysis.infer_demands();
    return !is_fresh || demands.are_met_by(analysis);
  };
  const auto restore = analysis.checkpoint();
  // The first steps must be those of the whole run, so that run says what to keep.
  for (bool is_met = !options.stop_after; !is_met; restore()) {
    Journal whole(options.disabled, std::nullopt, false);
    is_met = attempt(whole);
  }
  const size_t steps = journal.size();
  const History history = journal.history();
  while (!attempt(journal)) {
    restore();
    journal.take_back(steps);
    journal.history() = history;
  }
  return is_fresh;
}

/// Much may have been kept on the way to a check that the result, taken as a model of its own, does not need.
std::vector<KeptCheck> rewrite_and_keep_refusals(Analysis& analysis, Journal& journal,
                                                 const OptimizeOptions& options, Stage stage) {
  Demands demands = demands_of(analysis);
  for (int turn = 1;; ++turn) {
    if (options.keep_checks) demands.keep_all();
    const size_t steps = journal.size();
    const size_t nodes = turn > 1 ? take_census(analysis.model()).nodes : 0;
    if (!rewrite_with_demands(analysis, journal, options, stage, demands)) return {};
    demands.credit(analysis);
    Demands next(analysis);
    analysis.recall_stored_facts();
    const bool is_idle =
        journal.size() == steps || (turn > 1 && take_census(analysis.model()).nodes >= nodes);
    if (!demands.keeps_sources() || is_idle || turn == kMostTurns) return demands.kept_checks();
    demands = std::move(next);
  }
}

std::vector<KeptCheck> run_stage(Analysis& analysis, Journal& journal, const OptimizeOptions& options,
                                 Stage stage) {
  FailedMatches failures(analysis);
  stage.failures = &failures;
  if (options.keep_refusals) return rewrite_and_keep_refusals(analysis, journal, options, stage);
  while (rewrite(analysis, journal, options, stage, {}, options.keep)) continue;
  return {};
}

/// The rewritten graph is taken as a model of its own, whose refusals are kept in turn. Returns how many
/// nodes the target still refuses.
size_t aim(Analysis& analysis, Journal& journal, const OptimizeOptions& options, Rewritten& state) {
  analysis.infer_demands();
  analysis.recall_stored_facts();
  std::ranges::move(run_stage(analysis, journal, options, {state.folding, true}),
                    std::back_inserter(state.checks));
  return find_refusals(analysis, options.target.value()).size();
}

/// A node whose demand is no plain fact cannot be replaced. With all facts learned it can, but the demands
/// are harder to prove of the result. So that is tried second, and stands only if the target then refuses
/// less.
void aim_at_best(Analysis& analysis, Journal& journal, const OptimizeOptions& options, Rewritten& state) {
  const auto refusals_with = [&](bool all_facts) {
    const auto restore = analysis.checkpoint();
    Journal steps(options.disabled, std::nullopt, false);
    Rewritten trial = state;
    if (all_facts) analysis.learn_all_facts();
    const size_t count = aim(analysis, steps, options, trial);
    restore();
    return count;
  };
  const size_t left = analysis.unlearned().empty() ? 0 : refusals_with(false);
  if (left > 0 && refusals_with(true) < left) analysis.learn_all_facts();
  aim(analysis, journal, options, state);
}

}  // namespace

Optimization optimize(Model& model, const OptimizeOptions& options) {
  check_names(options);
  mark_opaque(model);
  Optimization result;
  result.before = take_census(model);
  Journal journal(options.disabled, options.stop_after, options.record);
  const int64_t given_bytes = bytes_of_nodes(model);
  inline_sizing_calls(model, journal);
  separate_local_names(model, options.keep);
  AnalysisOptions inference = options.analysis;
  inference.only_plain_facts = options.keep_refusals;
  result.analysis = std::make_unique<Analysis>(model, inference);
  if (options.see_original) options.see_original(*result.analysis);

  prepare(*result.analysis, journal, options);
  const Rewrite rewrite_all = [&](Journal& steps, Rewritten& state) {
    state.checks = run_stage(*result.analysis, steps, options, {state.folding});
  };
  Rewritten state{Folding::of(model, given_bytes, options.max_growth, options.exact)};
  rewrite_all(journal, state);
  flatten_control_flow(*result.analysis, journal, options, rewrite_all, state);
  if (model.region_ids() > 1) {
    Editor editor(*result.analysis, journal, options.keep);
    editor.keep(find_open_stacks(*result.analysis).nodes);
    empty_failing_branches(editor);
  }
  if (options.target) aim_at_best(*result.analysis, journal, options, state);
  result.kept_checks = std::move(state.checks);
  result.analysis->learn_all_facts();
  update_own_opset(model);

  result.after = take_census(model);
  result.steps = journal.counts();
  result.history = std::move(journal.history());
  std::ranges::move(state.folding.misses, std::back_inserter(result.history.near_misses));
  result.offers = find_offers(*result.analysis, result.kept_checks);
  result.dynamic_slices = explain_dynamic_slices(*result.analysis);
  if (options.target) {
    result.target = options.target->name;
    if (options.target->asks(Need::matched_sizes)) name_equal_axes_alike(*result.analysis);
    result.refusals = find_refusals(*result.analysis, *options.target);
  }
  return result;
}

}  // namespace shapewright
