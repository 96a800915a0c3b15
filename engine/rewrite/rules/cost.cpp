#include "engine/rewrite/rules/cost.h"

#include <algorithm>

namespace shapewright {
namespace {

/// In the order in which they count. The first three are of the nodes that go and come, the rest of the
/// whole pattern and replacement.
struct Cost {
  size_t nodes = 0;
  size_t computed = 0;  // nodes with a parameter that is not constant
  size_t edges = 0;     // the tensors that the nodes read
  size_t ops = 0;
  size_t clamps = 0;    // Slice and Gather, whose bounds are checked as they run
  size_t lateness = 0;  // the ops that come before a slice
  size_t axes = 0;      // that slices list

  auto rank() const { return std::tuple(nodes, computed, edges, ops, clamps, lateness, axes); }
};

bool is_slice(const RuleTerm& term) { return term.is(RuleOp::slice) || term.is(RuleOp::static_slice); }

bool is_computed(const Value* value) { return value && !value->constant; }

class Appraisal {
 public:
  Appraisal(const Match& match, const Editor& editor, SliceForms& forms)
      : match_(match),
        editor_(editor),
        forms_(forms),
        scope_(*editor.analysis().scope(*match.nodes.back()->region)) {}

  Cost before(const RuleTerm& pattern) {
    Cost cost;
    count_ops(pattern, cost);
    std::vector<const Node*> going;
    std::for_each(match_.nodes.rbegin(), match_.nodes.rend(), [&](const Node* node) {
      if (std::ranges::count(going, node) > 0 || (!going.empty() && !is_used_only_by(*node, going))) return;
      going.push_back(node);
      ++cost.nodes;
      cost.edges += node->is("Concat") ? node->inputs.size() : 1;
      if (node->is("Slice") || is_static_slice(*node)) {
        add_windows(cost, *node->inputs[0]->type.shape, forms_.windows(*node).value());
      } else if (!node->is("Concat")) {
        cost.computed += has_computed_operand(*node);
      }
    });
    return cost;
  }

  void add_draft(Cost& cost, const Draft& draft, bool is_inner) {
    const RuleTerm& term = *draft.term;
    if (!term.op) return;
    const size_t ops_outside = cost.ops;
    for (const Draft& operand : draft.operands) add_draft(cost, operand, true);
    if (is_inner && is_idle(draft)) return;
    if (is_slice(term)) cost.lateness += cost.ops - ops_outside;
    ++cost.ops;
    ++cost.nodes;
    for (const RuleTerm& operand : term.operands)
      cost.edges += operand.op ? 1 : match_.tensors[operand.tensor].size();
    if (!is_slice(term)) {
      const auto is_listed = [](const Recipe::List& list) {
        return list.entries && constants_of(*list.entries);
      };
      const bool has_computed_list = !std::ranges::all_of(draft.recipe.lists, is_listed);
      needs_new_operands_ = needs_new_operands_ || has_computed_list;
      cost.computed += has_computed_list || std::ranges::any_of(draft.recipe.values, is_computed);
      return;
    }
    std::vector<AxisCut<Window>> windows;
    const Layout& operand = draft.operands[0].layout;
    for (size_t axis = 0; axis < draft.parameters.size(); ++axis) {
      const auto& [start, count, step] = draft.parameters[axis];
      if (draft.parameters[axis] != term.op->whole(operand.extents[axis]))
        windows.push_back({operand.place(axis), {start, count, step}});
    }
    needs_new_operands_ = add_windows(cost, operand.shape(), windows) || needs_new_operands_;
  }

  bool needs_new_operands() const { return needs_new_operands_; }

 private:
  static size_t count_ops(const RuleTerm& term, Cost& cost) {
    if (!term.op) return 0;
    size_t inside = 0;
    for (const RuleTerm& operand : term.operands) inside += count_ops(operand, cost);
    ++cost.ops;
    cost.clamps += term.is(RuleOp::slice) || term.is(RuleOp::gather);
    if (is_slice(term)) cost.lateness += inside;
    return inside + 1;
  }

  bool is_used_only_by(const Node& node, const std::vector<const Node*>& users) const {
    return !editor_.is_kept(node) && std::ranges::all_of(node.outputs, [&](const Value* output) {
      return !output || std::ranges::all_of(output->uses,
                                            [&](Use use) { return std::ranges::count(users, use.node) > 0; });
    });
  }

  /// Returns whether a bound would be computed.
  bool add_windows(Cost& cost, const Shape& shape, const std::vector<AxisCut<Window>>& windows) {
    const bool computes = std::ranges::any_of(windows, [&](const AxisCut<Window>& entry) {
      return !is_constant(forms_.written(scope_, shape[entry.axis], entry.cut));
    });
    cost.axes += windows.size();
    cost.computed += computes;
    return computes;
  }

  const Match& match_;
  const Editor& editor_;
  SliceForms& forms_;
  Scope& scope_;
  bool needs_new_operands_ = false;
};

}  // namespace

bool is_idle(const Draft& inner) {
  return inner.term->is(RuleOp::static_slice) &&
         std::get<std::vector<int64_t>>(inner.recipe.attributes[0].data).empty();
}

bool restates_a_slice(const Rule& rule) {
  return is_slice(rule.pattern) && !rule.pattern.operands[0].op && is_slice(rule.replacement) &&
         !rule.replacement.operands[0].op;
}

const char* why_match_does_not_pay(const Rule& rule, const Match& match, const Editor& editor,
                                   SliceForms& forms) {
  Appraisal appraisal(match, editor, forms);
  Cost after;
  appraisal.add_draft(after, match.replacement, false);
  if (appraisal.needs_new_operands() && !restates_a_slice(rule))
    return "an operand of its replacement would have to be computed";
  const Cost before = appraisal.before(rule.pattern);
  if (after.nodes > before.nodes) return "an inner result is used elsewhere, so nodes would be added";
  return after.rank() < before.rank() ? nullptr : "its replacement is no cheaper";
}

}  // namespace shapewright
