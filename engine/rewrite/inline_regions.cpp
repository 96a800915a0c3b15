#include <algorithm>

#include "engine/analysis/scalar.h"
#include "engine/ir/inline.h"
#include "engine/rewrite/passes.h"

namespace shapewright {
namespace {

bool is_computed(const Value* value) {
  return value && !value->initializer && !(value->producer && value->producer->is("Constant"));
}

class CallInliner {
 public:
  explicit CallInliner(Model& model) : model_(model) {}

  size_t run() {
    const size_t count = inline_calls(model_, [&](const Function& callee) { return unlocks(&callee, 0); });
    if (count > 0) remove_inlined_functions();
    return count;
  }

 private:
  bool unlocks(const Function* function, int depth) {
    if (!function || depth > kDeepestNesting) return false;
    if (const auto found = unlocks_.find(function); found != unlocks_.end()) return found->second;
    unlocks_[function] = false;
    bool slices = false;
    for_each_node(*function->body, [&](const Node& node) {
      slices = slices || unlocks(model_.callee(node), depth + 1) ||
               (node.is("Slice") && !node.inputs.empty() &&
                std::any_of(node.inputs.begin() + 1, node.inputs.end(), is_computed));
    });
    // An op means what its version says, so a body moves only to where the versions are the same.
    return unlocks_[function] =
               slices && std::ranges::all_of(function->opsets, [&](const Opset& opset) {
                 return model_.opset(opset.domain) == 0 || model_.opset(opset.domain) == opset.version;
               });
  }

  void remove_inlined_functions() {
    std::unordered_set<const Function*> called;
    std::vector<const Region*> pending{model_.graph};
    for (const Function& function : model_.functions) {
      if (!unlocks(&function, 0) && called.insert(&function).second) pending.push_back(function.body);
    }
    while (!pending.empty()) {
      const Region& region = *pending.back();
      pending.pop_back();
      for_each_node(region, [&](const Node& node) {
        const Function* callee = model_.callee(node);
        if (callee && called.insert(callee).second) pending.push_back(callee->body);
      });
    }
    std::vector<Function> kept;
    for (Function& function : model_.functions) {
      if (called.contains(&function)) kept.push_back(std::move(function));
    }
    model_.functions = std::move(kept);
  }

  Model& model_;
  std::unordered_map<const Function*, bool> unlocks_;
};

}  // namespace

size_t inline_slicing_calls(Model& model) { return model.functions.empty() ? 0 : CallInliner(model).run(); }

void take_decided_branches(Editor& editor) {
  size_t taken = 0;
  for (Node* node : editor.nodes()) {
    if (!node->is("If") || !node->region || editor.is_kept(*node)) continue;
    const auto known = scalar_of(node->input(0));
    if (!known) continue;
    const Expr condition = editor.analysis().scope(*node->region)->simplify(*known);
    if (!condition.is_constant()) continue;
    Region& branch = **node->attribute<Region*>(condition == 0 ? "else_branch" : "then_branch");
    if (!editor.analysis().scope(branch)) continue;
    editor.analysis().absorb_facts(branch);
    dissolve(editor.model(), *node, branch);
    ++taken;
  }
  editor.count_step("take-decided-branch", taken);
  if (taken > 0) editor.analysis().restate();
}

}  // namespace shapewright
