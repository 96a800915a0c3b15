#include "engine/rewrite/rules/driver.h"

#include <algorithm>

#include "engine/rewrite/passes/sizes/reshape_forms.h"
#include "engine/rewrite/rules/cost.h"
#include "engine/rewrite/rules/siblings.h"

namespace shapewright {
namespace {

/// Some costs are those of one match and not of the graph, so rules that undo each other are cut off.
constexpr size_t kStepsPerNode = 64;

class Driver {
 public:
  Driver(Editor& editor, SliceForms& forms, FailedMatches& failures, std::span<const Rule> rules)
      : editor_(editor), journal_(editor.journal()), forms_(forms), failures_(failures), rules_(rules) {}

  /// A pattern looks only at what comes before its last node, so one walk in order sees every match.
  void run() {
    const std::vector<Node*> nodes = editor_.nodes();
    fuel_ = kStepsPerNode * nodes.size();
    editor_.forget_misses();
    for (size_t index = 0; index < nodes.size(); ++index) {
      editor_.analysis().report_progress("rewrite", index, nodes.size());
      for (pending_ = {nodes[index]}; !pending_.empty();) {
        Node& node = *pending_.back();
        if (!try_rules(node)) std::erase(pending_, &node);
      }
    }
    // Last, so that slices have had their chance to fuse before they become parts of something else.
    for (const Rule& rule : rules_) {
      if (is_for_siblings(rule)) apply_to_siblings(editor_, rule);
    }
  }

 private:
  bool try_rules(Node& node) {
    const RuleOp* op = node.region && node.outputs.size() == 1 ? find_rule_op(node) : nullptr;
    if (!op || !is_used(node) || editor_.is_kept(node) || fuel_ == 0) return false;
    if (node.is("Slice")) forms_.remember(node);
    failures_.move_on();
    for (const Rule& rule : rules_) {
      if (rule.pattern.op != op || is_for_siblings(rule) || !journal_.allows(rule.name)) continue;
      MatchListener listener{[&](Match& match) { return apply(rule, match); }};
      if (journal_.is_recording())
        listener.on_mismatch = [&](Mismatch why) { editor_.note_miss(rule, node, std::move(why)); };
      if (!failures_.match(rule, node, listener)) continue;
      editor_.forget_misses(&node);
      --fuel_;
      return true;
    }
    return false;
  }

  /// Fills in what the draft takes from the graph. Null if all is well, and otherwise why not.
  const char* complete(Draft& draft, Match& match) const {
    const RuleTerm& term = *draft.term;
    const Node& root = *match.nodes.back();
    for (Draft& operand : draft.operands) {
      if (const char* reason = complete(operand, match)) return reason;
    }
    for (const auto& [name, fill] : match.fills) {
      if (name == term.fill && fill) draft.recipe.values = {fill};
    }
    for (const auto& [name, node] : match.functions) {
      if (name == term.fill)
        draft.recipe = {
            .op = node->op, .attributes = node->attributes, .domain = node->domain, .is_copy = true};
    }
    const auto is_none = [&](const RuleTerm& operand) {
      return !operand.op && match.tensors[operand.tensor].empty();
    };
    if (term.op && std::ranges::all_of(term.operands, is_none)) return "its Concat would have no operands";
    if (!term.is(RuleOp::reshape)) return nullptr;
    auto form = reshape_form(*editor_.analysis().scope(*root.region), *match.tensors[0][0], root,
                             editor_.model().opset(""));
    if (!form) return "no one node with a constant target is proved to give the shape";
    draft.recipe = std::move(form->recipe);
    match.proofs.push_back({form->condition, "that the new target gives the same shape"});
    return nullptr;
  }

  /// Makes the inner nodes. Nothing if one cannot be written.
  std::optional<Operation> operation_of(const Draft& draft, const Match& match) {
    Node& root = *match.nodes.back();
    std::vector<Value*> tensors;
    for (const Draft& operand : draft.operands) {
      if (!operand.term->op) {
        std::ranges::copy(match.tensors[operand.term->tensor], std::back_inserter(tensors));
        continue;
      }
      auto inner = operation_of(operand, match);
      if (!inner) return std::nullopt;
      if (is_idle(operand)) {
        tensors.push_back(inner->inputs[0]);
        continue;
      }
      Value* result = editor_.try_insert(root, std::move(*inner), root.outputs[0]->name + "_");
      if (!result) return std::nullopt;
      result->producer->unparsed = root.unparsed;
      tensors.push_back(result);
      made_.push_back(result->producer);
    }
    return editor_.operation_of(draft.recipe, std::move(tensors));
  }

  /// Null if it is done, and otherwise why not.
  const char* replace(Node& root, const Match& match) {
    const RuleTerm& term = *match.replacement.term;
    if (!term.op) return editor_.bypass(root, *match.tensors[term.tensor][0]) ? nullptr : kCannotBeWritten;
    made_.clear();
    auto operation = operation_of(match.replacement, match);
    const bool can_write = operation && editor_.can_write(*operation, &root);
    if (can_write && editor_.replace(root, std::move(*operation))) {
      pending_.insert(pending_.end(), made_.rbegin(), made_.rend());
      return nullptr;
    }
    std::for_each(made_.rbegin(), made_.rend(), [&](Node* node) { editor_.discard(*node); });
    return can_write ? "its replacement is not proved to keep a static dimension" : kCannotBeWritten;
  }

  const char* why_not(const Rule& rule, Match& match) try {
    const char* reason = editor_.why_match_is_protected(match.nodes);
    if (!reason) reason = complete(match.replacement, match);
    return reason ? reason : why_match_does_not_pay(rule, match, editor_, forms_);
  } catch (const ExprOverflow&) {
    return "its arithmetic leaves the range of int64";
  }

  bool apply(const Rule& rule, Match& match) {
    Node& root = *match.nodes.back();
    const char* reason = why_not(rule, match);
    Author author = rule;
    author.is_repeat = restates_a_slice(rule) && forms_.was_written(root);
    const auto change = [&] {
      if ((reason = replace(root, match))) return;
      for (const auto& [condition, about] : match.proofs) editor_.claim(*root.region, condition, about);
    };
    if (reason || !editor_.step(author, match.nodes, change)) {
      if (reason) editor_.note_miss(rule, root, {reason});
      return false;
    }
    if (!restates_a_slice(rule)) forms_.forget(root);
    std::for_each(match.nodes.rbegin() + 1, match.nodes.rend(),
                  [&](Node* inner) { editor_.erase_if_unused(*inner); });
    return true;
  }

  Editor& editor_;
  const Journal& journal_;
  SliceForms& forms_;
  FailedMatches& failures_;
  std::span<const Rule> rules_;
  std::vector<Node*> pending_;  // the last is tried first
  std::vector<Node*> made_;
  size_t fuel_ = 0;
};

}  // namespace

void apply_rules(Editor& editor, SliceForms& forms, FailedMatches& failures, std::span<const Rule> rules) {
  Driver(editor, forms, failures, rules).run();
}

}  // namespace shapewright
