#include <algorithm>

#include "engine/analysis/scalar.h"
#include "engine/ir/inline.h"
#include "engine/ir/values.h"
#include "engine/ops/op.h"
#include "engine/rewrite/passes/passes.h"

namespace shapewright {
namespace {

bool is_computed(const Value* value) {
  return value && !value->initializer && !(value->producer && value->producer->is("Constant"));
}

bool has_pinned_value(const Region& region) {
  bool found = false;
  for_each_value(region, [&](const Value& value) { found = found || value.is_pinned; });
  return found;
}

/// An output that the branch does not compute, or gives twice, takes an `Identity`.
bool can_dissolve(const Editor& editor, const Region& branch) {
  return std::ranges::all_of(branch.outputs(), [&](const Value* value) {
    return editor.can_write("Identity", value->type) ||
           (value->producer && value->region == &branch && std::ranges::count(branch.outputs(), value) == 1);
  });
}

class CallInliner {
 public:
  CallInliner(Model& model, Journal& journal) : model_(model), journal_(journal) {}

  void run() {
    const auto is_wanted = [&](const Function& callee) { return unlocks(&callee, 0); };
    // What pins a value, such as a training step, may call a function too.
    if (Editor::inline_functions(model_, journal_, is_wanted) > 0 && !has_pinned_value(*model_.graph))
      remove_inlined_functions();
  }

 private:
  bool unlocks(const Function* function, int depth) {
    if (!function || depth > kDeepestCall) return false;
    if (const auto found = unlocks_.find(function); found != unlocks_.end()) return found->second;
    unlocks_[function] = false;
    bool sizes = false;
    for_each_node(*function->body, [&](const Node& node) {
      sizes = sizes || unlocks(model_.callee(node), depth + 1) || has_trait(node, Trait::reads_only_shape) ||
              (node.is("Slice") && !node.inputs.empty() &&
               std::any_of(node.inputs.begin() + 1, node.inputs.end(), is_computed));
    });
    // An op means what its version says, so a body moves only to where the versions are the same.
    return unlocks_[function] =
               sizes && !has_pinned_value(*function->body) &&
               std::ranges::all_of(function->opsets, [&](const Opset& opset) {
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
  Journal& journal_;
  std::unordered_map<const Function*, bool> unlocks_;
};

}  // namespace

void inline_sizing_calls(Model& model, Journal& journal) {
  if (!model.functions.empty()) CallInliner(model, journal).run();
}

Region* decided_branch(const Editor& editor, const Node& node) {
  if (!node.is("If") || !node.region || editor.is_kept(node)) return nullptr;
  const auto known = scalar_of(node.input(0));
  if (!known) return nullptr;
  const Expr condition = editor.analysis().scope(*node.region)->simplify(*known);
  if (!condition.is_constant()) return nullptr;
  Region* branch = *node.attribute<Region*>(condition == 0 ? "else_branch" : "then_branch");
  return editor.analysis().scope(*branch) && can_dissolve(editor, *branch) ? branch : nullptr;
}

void take_decided_branches(Editor& editor) {
  const size_t steps = editor.journal().size();
  for (Node* node : editor.nodes()) {
    Region* branch = decided_branch(editor, *node);
    if (!branch) continue;
    const Expr known = scalar_of(node->input(0)).value();
    editor.step(kTakeDecidedBranch, *node, [&] {
      editor.claim(*node->region, eq(known, editor.analysis().scope(*node->region)->simplify(known)),
                   "that the condition is decided");
      editor.take_branch(*node, *branch);
    });
  }
  if (editor.journal().size() > steps) editor.analysis().restate();
}

void empty_failing_branches(Editor& editor) {
  const Analysis& analysis = editor.analysis();
  for (Node* node : editor.nodes()) {
    const std::vector<Region*> branches = node->is("If") ? node->regions() : std::vector<Region*>();
    for (size_t side = 0; side < 2 && branches.size() == 2 && !node->inputs[0]->constant; ++side) {
      Region& branch = *branches[side];
      const bool is_emptied = !branch.nodes.empty() && branch.nodes.front()->is("Reshape") &&
                              branch.nodes.front()->input(0) == node->inputs[0];
      if (!is_emptied && !analysis.scope(branch) &&
          analysis.scope(*branches[1 - side]) == analysis.scope(*node->region))
        editor.step(kTakeDecidedBranch, *node, [&] { editor.make_fail(*node, branch); });
    }
  }
}

}  // namespace shapewright
