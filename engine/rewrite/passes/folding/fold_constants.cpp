// A plan is made from sizes, and then run. What the run shows, a size or a node that must stay, calls for a
// new plan. Our `Log` or `Pow` may round otherwise than the runtime's, which is harmless unless the result is
// then cut to an integer or compared. So such results carry bounds, and stay nodes if it matters.
#include "engine/rewrite/passes/folding/fold_constants.h"

#include <algorithm>
#include <ranges>

#include "engine/ir/error.h"
#include "engine/ir/values.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/rewrite/passes/passes.h"

namespace shapewright {
namespace {

/// By default a model may grow by this part of its weights, and a small one by this many bytes.
constexpr int64_t kPartOfWeights = 20;
constexpr int64_t kLeastBudget = int64_t{64} << 10;

constexpr const char* kDigitsMatter =
    "its last digits differ between runtimes, and could change an integer, a comparison or a size";

/// Whether `value`, through small float tensors, may reach an op at which a last digit changes a size.
bool may_decide_a_size(const Value& value) {
  constexpr size_t kMostFollowed = 64;
  const auto is_short = [](const Value* tensor) {
    return tensor && tensor->type.shape && is_small(*tensor->type.shape);
  };
  if (!is_short(&value)) return false;
  std::vector<const Value*> reached{&value};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const auto [user, index] : reached[next]->uses) {
      if (user->is("Range") || (index > 0 && (user->is("Resize") || user->is("Upsample")))) return true;
      const Value* result = user->outputs.empty() ? nullptr : user->outputs[0];
      if (!is_short(result)) continue;
      if (cuts_floats(*user, result->type.element)) return true;
      if (is_float(result->type.element) && std::ranges::count(reached, result) == 0)
        reached.push_back(result);
      if (reached.size() > kMostFollowed) return true;
    }
  }
  return false;
}

bool is_news(const Value& value) {
  if (!value.type.shape || !constants_of(*value.type.shape)) return true;
  if (!is_small(*value.type.shape)) return false;
  return !is_float(value.type.element) || may_decide_a_size(value);
}

/// The node whose result this is, unless the result is at hand.
const Node* maker(const Value* input) { return input && !input->constant ? input->producer : nullptr; }

int64_t bytes_of(std::span<const Estimate> results) {
  int64_t bytes = 0;
  for (const Estimate& result : results) bytes += std::ssize(result.value.bytes);
  return bytes;
}

class Folder {
 public:
  Folder(Editor& editor, Folding& folding) : editor_(editor), folding_(folding) {}

  bool run() {
    find_nodes();
    if (std::ranges::any_of(nodes_, touches_large_tensor)) {
      // What a fold frees can be told only once a weight has no twin and no dead reader.
      editor_.remove_dead_code();
      merge_constants(editor_);
      folding_.budget.saved = std::max<int64_t>(folding_.given_bytes - bytes_of_nodes(editor_.model()), 0);
      find_nodes();
    }
    for (bool is_settled = false; !is_settled;) {
      plan();
      is_settled = run_plan() && roundings_are_harmless();
    }
    folding_.budget.spent += plan_.growth;
    for (const Node* node : nodes_) {
      if (!folds(node)) note_miss(*node, (refused_.contains(node) ? refused_ : plan_.staying).at(node));
    }
    return store();
  }

 private:
  static bool touches_large_tensor(const Node* node) {
    const auto is_large = [](const Value* value) { return value && !bulk_of(*value).is_small; };
    return std::ranges::any_of(node->inputs, is_large) || std::ranges::any_of(node->outputs, is_large);
  }

  bool reads_only_constants(const Node& node) const {
    return !node.inputs.empty() && std::ranges::all_of(node.inputs, [&](const Value* input) {
      return !input || input->constant || computations_.contains(input->producer);
    });
  }

  /// Null if it may be folded.
  const char* why_untouchable(const Node& node) const {
    const auto is_tensor = [&](const Value* output) {
      return !output || (output->type.kind == TypeKind::tensor && editor_.can_store(*output));
    };
    const auto is_protected = [&](const Value* input) { return input && editor_.is_protected(*input); };
    if (editor_.is_kept(node) || std::ranges::any_of(node.inputs, is_protected))
      return "it is kept, for a check or by --keep";
    if (!may_fold_or_merge(node) || !(node.domain.empty() || has_trait(node, Trait::pointwise)))
      return "this kind of node is never folded";
    return std::ranges::all_of(node.outputs, is_tensor) ? nullptr : "its result cannot be stored";
  }

  void find_nodes() {
    nodes_.clear();
    computations_.clear();
    folding_.misses.clear();
    for (Node* node : editor_.nodes()) {
      if (!reads_only_constants(*node) || !is_used(*node)) continue;
      if (const char* reason = why_untouchable(*node)) {
        note_miss(*node, reason);
        continue;
      }
      computations_[node] = &folding_.runner.computation_of(*node, computations_);
      nodes_.push_back(node);
    }
  }

  Computation& computation(const Node* node) const { return *computations_.at(node); }

  Bulk bulk(const Value& value) const {
    const Node* node = maker(&value);
    if (!node || computation(node).bulks.empty()) return bulk_of(value);
    return computation(node).bulks[std::ranges::find(node->outputs, &value) - node->outputs.begin()];
  }

  bool folds(const Node* node) const {
    return computations_.contains(node) && !refused_.contains(node) && !plan_.staying.contains(node);
  }

  /// Large results that only folded nodes read never enter the model.
  bool is_to_be_stored(const Value* output) const {
    return output && !output->uses.empty() && folds(output->producer) &&
           (bulk(*output).is_small ||
            std::ranges::any_of(output->uses, [&](Use use) { return !folds(use.node); }));
  }

  bool has_result_to_store(const Node* node) const {
    return std::ranges::any_of(node->outputs, [&](const Value* output) { return is_to_be_stored(output); });
  }

  /// Keeps the nodes from whose rounding the results of `node` are not exact.
  void hold_back(const Node* node, const char* reason) {
    for (std::vector<const Node*> pending{node}; !pending.empty();) {
      node = pending.back();
      pending.pop_back();
      if (!node || computation(node).is_exact || !refused_.emplace(node, reason).second) continue;
      std::ranges::transform(node->inputs, std::back_inserter(pending), maker);
    }
  }

  void plan() {
    for (const Node* node : nodes_) {
      if (computation(node).refusal.empty()) continue;
      refused_.emplace(node, computation(node).refusal);
      for (const Value* input : node->inputs) {
        if (computation(node).needs_runtime_inputs) hold_back(maker(input), kDigitsMatter);
      }
    }
    std::vector<Node*> open;
    for (Node* node : nodes_) {
      for (const Value* input : node->inputs) {
        if (refused_.contains(maker(input)))
          refused_.emplace(node, "its input '" + printable(input->name) + "' is not folded");
      }
      if (!refused_.contains(node)) open.push_back(node);
    }
    plan_ = plan_folds(
        open, [&](const Value& value) { return bulk(value); }, folding_.budget);
  }

  /// Returns whether all went as the plan assumed. A result is let go once its last reader has run.
  bool run_plan() {
    std::unordered_map<const Node*, size_t> readers;
    std::vector<const Node*> due;
    for (const Node* node : nodes_ | std::views::reverse) {
      if (!computation(node).results.empty() || !(readers.contains(node) || has_result_to_store(node)))
        continue;
      due.push_back(node);
      for (const Value* input : node->inputs) ++readers[maker(input)];
    }
    bool is_as_planned = true;
    passing_.clear();
    held_ = 0;
    for (const Node* node : due | std::views::reverse) {
      is_as_planned = run_node(*node) && is_as_planned;
      for (const Value* input : node->inputs) {
        const auto found = passing_.find(maker(input));
        if (--readers[maker(input)] > 0 || found == passing_.end()) continue;
        held_ -= bytes_of(found->second);
        passing_.erase(found);
      }
    }
    return is_as_planned;
  }

  const Estimate* result_for(const Value& value) const {
    const Node* node = value.producer;
    const auto found = passing_.find(node);
    const std::vector<Estimate>& results =
        found == passing_.end() ? computation(node).results : found->second;
    if (results.empty()) return nullptr;
    return &results[std::ranges::find(node->outputs, &value) - node->outputs.begin()];
  }

  bool run_node(const Node& node) {
    Computation& own = computation(&node);
    if (!own.results.empty()) return true;  // an equal node has run
    std::deque<Estimate> constants;
    std::vector<const Estimate*> inputs;
    for (const Value* input : node.inputs) {
      if (input && !input->constant && !result_for(*input)) return false;
      inputs.push_back(!input            ? nullptr
                       : input->constant ? &constants.emplace_back(Estimate{*input->constant})
                                         : result_for(*input));
    }
    const auto is_sized = [](const Value* output) {
      return !output || (output->type.shape && constants_of(*output->type.shape));
    };
    const bool was_sized = !own.bulks.empty() || std::ranges::all_of(node.outputs, is_sized);
    auto results = folding_.runner.run(own, node, editor_.model().opset(node.domain), inputs, held_);
    if (results.empty()) {
      keep_inputs(node);
      return false;
    }
    held_ += bytes_of(results);
    (has_result_to_store(&node) ? own.results : passing_[&node]) = std::move(results);
    return was_sized;
  }

  /// The next plan may store them, as `node` stays.
  void keep_inputs(const Node& node) {
    for (const Value* input : node.inputs) {
      if (auto kept = passing_.extract(maker(input)))
        computation(kept.key()).results = std::move(kept.mapped());
    }
  }

  /// If not, the nodes in question are held back.
  bool roundings_are_harmless() {
    const size_t refusals = refused_.size();
    std::unordered_set<const Node*> lead_to_cuts;
    const auto leads_to_cut = [&](Use use) {
      const Value* result = use.node->outputs.empty() ? nullptr : use.node->outputs[0];
      return lead_to_cuts.contains(use.node) ||
             (result && reads_only_constants(*use.node) && cuts_floats(*use.node, result->type.element));
    };
    const auto stays = [&](Use use) { return !folds(use.node); };
    for (const Node* node : nodes_ | std::views::reverse) {
      for (const Value* output : node->outputs) {
        if (!output) continue;
        if (std::ranges::any_of(output->uses, leads_to_cut)) lead_to_cuts.insert(node);
        if (computation(node).is_exact || !folds(node) || std::ranges::none_of(output->uses, stays)) continue;
        if (folding_.only_exact) {
          hold_back(node, "its last digits differ between runtimes, and --exact is given");
        } else if (may_decide_a_size(*output) || std::ranges::any_of(output->uses, [&](Use use) {
                     return stays(use) && leads_to_cut(use);
                   })) {
          hold_back(node, kDigitsMatter);
        }
      }
    }
    return refused_.size() == refusals;
  }

  void note_miss(const Node& node, std::string_view reason) {
    if (editor_.journal().is_recording())
      folding_.misses.push_back({std::string(kFoldConstants.name), node.id, std::string(reason)});
  }

  bool store() {
    std::vector<std::pair<Value*, Tensor>> results;
    for (const Node* node : nodes_) {
      for (Value* output : node->outputs) {
        if (is_to_be_stored(output) && (computation(node).is_exact || !folding_.only_exact))
          results.emplace_back(output, result_for(*output)->value);
      }
    }
    forget_other_results(results);
    bool has_learned = false;
    for (auto next = results.begin(); next != results.end();) {
      Node* node = next->first->producer;
      const auto end =
          std::find_if(next, results.end(), [&](auto& its) { return its.first->producer != node; });
      editor_.step(kFoldConstants, nodes_behind(*node), [&] {
        for (auto& [value, tensor] : std::span(next, end)) {
          has_learned = has_learned || is_news(*value);
          editor_.store(*value, std::move(tensor));
        }
      });
      next = end;
    }
    return has_learned;
  }

  /// What the model holds anyway costs nothing to remember.
  void forget_other_results(std::span<const std::pair<Value*, Tensor>> stored) {
    std::unordered_set<const Computation*> needed;
    for (const auto& [value, tensor] : stored) needed.insert(&computation(value->producer));
    for (const Node* node : nodes_) {
      if (!needed.contains(&computation(node))) computation(node).results.clear();
    }
  }

  /// Those that lead to `last` and that no step has shown yet, in order.
  std::vector<Node*> nodes_behind(Node& last) {
    std::vector<Node*> found;
    std::vector<Node*> path{&last};
    const auto is_new = [&](const Value* input) {
      return maker(input) && shown_.insert(maker(input)).second;
    };
    while (!path.empty()) {
      const auto input = std::ranges::find_if(path.back()->inputs, is_new);
      if (input != path.back()->inputs.end()) {
        path.push_back((*input)->producer);
      } else {
        found.push_back(path.back());
        path.pop_back();
      }
    }
    return found;
  }

  Editor& editor_;
  Folding& folding_;
  std::vector<Node*> nodes_;  // that read only constants and each other, in order
  std::unordered_map<const Node*, Computation*> computations_;
  std::unordered_map<const Node*, std::string> refused_;  // whatever their size, and why
  FoldPlan plan_;
  std::unordered_map<const Node*, std::vector<Estimate>> passing_;  // results that will not be stored
  int64_t held_ = 0;                                                // bytes, in this run of the plan
  std::unordered_set<const Node*> shown_;
};

}  // namespace

int64_t bytes_of_nodes(const Model& model) {
  int64_t bytes = 0;
  for_each_node(*model.graph, [&](const Node& node) {
    bytes += std::ssize(node.op) + std::ssize(node.name) + std::ssize(node.unparsed);
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value* value : *values) bytes += value ? std::ssize(value->name) : 0;
    }
  });
  return bytes;
}

Folding Folding::of(const Model& model, int64_t given_bytes, std::optional<size_t> max_growth,
                    bool only_exact) {
  int64_t weights = 0;
  for_each_value(*model.graph, [&](const Value& value) {
    if (is_in_file(value)) weights += bulk_of(value).bytes;
  });
  const int64_t limit = max_growth ? static_cast<int64_t>(std::min<size_t>(*max_growth, kMostBytes - 1))
                                   : std::max(weights / kPartOfWeights, kLeastBudget);
  return {given_bytes, only_exact, {limit, max_growth.has_value()}, ConstantRunner(weights, limit)};
}

bool fold_constants(Editor& editor, Folding& folding) {
  return editor.journal().allows(kFoldConstants.name) && Folder(editor, folding).run();
}

}  // namespace shapewright
