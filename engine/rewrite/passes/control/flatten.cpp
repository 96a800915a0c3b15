#include "engine/rewrite/passes/control/flatten.h"

#include <algorithm>

#include "engine/analysis/disputes/disputed_sizes.h"
#include "engine/analysis/disputes/open_stacks.h"
#include "engine/rewrite/passes/control/unroll.h"
#include "engine/rewrite/passes/disputes/faulty_fusions.h"
#include "engine/rewrite/passes/disputes/updates_in_place.h"
#include "engine/rewrite/passes/passes.h"

namespace shapewright {
namespace {

/// Each costs as much as rewriting the model did.
constexpr size_t kMostTrials = 8;

struct Candidate {
  Node* node;
  int64_t trips;  // of a Loop
};

class Flattener {
 public:
  Flattener(Analysis& analysis, Journal& journal, const OptimizeOptions& options, const Rewrite& rewrite)
      : analysis_(analysis), journal_(journal), options_(options), rewrite_(rewrite) {}

  void run(Rewritten& state) {
    for (size_t left = kMostTrials; left > 0; --left) {
      std::vector<Candidate> group = candidates();
      if (group.empty()) return;
      // Each is judged by itself, unless there are too many for that.
      if (group.size() <= left) group.erase(group.begin() + 1, group.end());
      for (const Candidate& candidate : group) tried_.insert(candidate.node);
      if (auto next = options_.stop_after ? replay(group, state) : attempt(group, journal_, state))
        state = std::move(*next);
    }
  }

 private:
  using Outcome = std::optional<Rewritten>;

  bool is_refused(const Node& node) const { return options_.target && !options_.target->has_op(node.op); }

  /// Inner ones come first.
  std::vector<Candidate> candidates() const {
    Editor editor(analysis_, journal_, options_.keep);
    keep_updates_in_place(editor);
    editor.keep(find_open_stacks(analysis_).nodes);
    editor.keep(nodes_with_disputed_sizes(analysis_.model()));
    std::vector<Candidate> found;
    for (Node* node : editor.nodes()) {
      if (tried_.contains(node)) continue;
      if (journal_.allows(kTakeDecidedBranch.name) && decided_branch(editor, *node) &&
          node->inputs[0]->constant)
        found.push_back({node, 0});
      if (const auto trips = journal_.allows(kUnrollLoop.name)
                                 ? trips_to_unroll(editor, *node, is_refused(*node))
                                 : std::nullopt)
        found.push_back({node, *trips});
    }
    std::ranges::reverse(found);
    return found;
  }

  Rewritten flatten(std::span<const Candidate> group, Journal& steps, Rewritten state) {
    Editor editor(analysis_, steps, options_.keep);
    FaultyFusions fusions(editor);
    for (const auto& [node, trips] : group) {
      if (node->is("Loop")) {
        unroll(editor, *node, trips);
      } else if (Region* branch = decided_branch(editor, *node)) {
        editor.step(kTakeDecidedBranch, *node, [&, at = node] { editor.take_branch(*at, *branch); });
      }
    }
    analysis_.infer_demands();
    analysis_.recall_stored_facts();
    editor.infer_again();
    editor.keep(editor.dead_code());  // whether an unused node is a check is for the rewrite to say
    fusions.part_new_pairs();
    rewrite_(steps, state);
    return state;
  }

  /// An unused node that can never run passes inside a Loop, but written out it is invalid ONNX.
  size_t failing_nodes() const { return std::ranges::count(analysis_.stops(), true, &Stop::never_runs); }

  Outcome attempt(std::span<const Candidate> group, Journal& steps, const Rewritten& state) {
    const bool must_go =
        std::ranges::any_of(group, [&](const Candidate& one) { return is_refused(*one.node); });
    const size_t nodes = must_go ? SIZE_MAX : take_census(analysis_.model()).nodes;
    const size_t failing = failing_nodes();
    const auto restore = analysis_.checkpoint();
    const size_t taken = steps.size();
    const History history = steps.history();
    try {
      Rewritten next = flatten(group, steps, state);
      if (take_census(analysis_.model()).nodes <= nodes && failing_nodes() <= failing) return next;
    } catch (const Error&) {  // a later trip can never run, which the Loop goes on saying at run time
    }
    restore();
    analysis_.infer_again();
    steps.take_back(taken);
    steps.history() = history;
    return std::nullopt;
  }

  /// The first steps must be those of the whole run, so that run says whether the change stands.
  Outcome replay(std::span<const Candidate> group, const Rewritten& state) {
    const auto restore = analysis_.checkpoint();
    Journal whole(options_.disabled, std::nullopt, false);
    if (!attempt(group, whole, state)) return std::nullopt;
    restore();
    return flatten(group, journal_, state);
  }

  Analysis& analysis_;
  Journal& journal_;
  const OptimizeOptions& options_;
  const Rewrite& rewrite_;
  std::unordered_set<const Node*> tried_;
};

}  // namespace

void flatten_control_flow(Analysis& analysis, Journal& journal, const OptimizeOptions& options,
                          const Rewrite& rewrite, Rewritten& state) {
  if (analysis.model().region_ids() > 1 && !options.keep_checks)
    Flattener(analysis, journal, options, rewrite).run(state);
}

}  // namespace shapewright
