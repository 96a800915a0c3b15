#include "engine/rewrite/driver.h"

#include <algorithm>

#include "engine/rewrite/matcher.h"

namespace shapewright {
namespace {

struct Cost {
  size_t slices = 0;
  size_t computed = 0;  // slices that will be written with an operand that is not constant
  size_t dynamic = 0;
  size_t axes = 0;

  auto rank() const { return std::tuple(slices, computed, dynamic, axes); }
};

Operation static_slice(Value& tensor, std::span<const AxisCut<Window>> windows) {
  std::vector<int64_t> axes;
  std::vector<Expr> starts;
  std::vector<Expr> counts;
  std::vector<Expr> steps;
  for (const auto& [axis, window] : windows) {
    axes.push_back(static_cast<int64_t>(axis));
    starts.push_back(window.start);
    counts.push_back(window.count);
    steps.push_back(window.step);
  }
  return {std::string(kStaticSlice),
          {&tensor},
          {{"axes", axes}, {"starts", starts}, {"counts", counts}, {"steps", steps}},
          std::string(kOwnDomain)};
}

class Driver {
 public:
  Driver(Editor& editor, SliceForms& forms, std::span<const Rule> rules)
      : editor_(editor), forms_(forms), rules_(rules) {}

  /// A pattern looks only at what comes before its last node, so one walk in order sees every match.
  void run() {
    for (Node* node : editor_.nodes()) {
      if (!find_axis_op(node->op) || editor_.is_kept(*node)) continue;
      if (node->is("Slice")) forms_.remember(*node);
      while (std::ranges::any_of(rules_, [&](const Rule& rule) { return try_rule(rule, *node); })) {
      }
    }
  }

 private:
  void add_cost(Cost& cost, Scope& scope, const Value& tensor, const std::vector<AxisCut<Window>>& windows) {
    ++cost.slices;
    cost.axes += windows.size();
    cost.computed += std::ranges::any_of(windows, [&](const AxisCut<Window>& entry) {
      return !is_constant(forms_.written(scope, (*tensor.type.shape)[entry.axis], entry.cut));
    });
  }

  bool pays(const Match& match) {
    if (!match.windows) return true;
    Scope& scope = *editor_.analysis().scope(*match.nodes.back()->region);
    Cost before;
    for (const Node* node : match.nodes) {
      add_cost(before, scope, *node->inputs[0], forms_.windows(*node).value());
      before.dynamic += node->is("Slice");
    }
    Cost after;
    add_cost(after, scope, *match.tensor, *match.windows);
    // A slice of another tensor has no operands to fall back to, and computing new ones would add nodes.
    return after.rank() < before.rank() && (after.computed == 0 || match.nodes.size() == 1);
  }

  bool try_rule(const Rule& rule, Node& node) {
    const auto result = match_rule(rule, node, editor_.analysis());
    const Match* match = std::get_if<Match>(&result);
    if (!match || editor_.is_kept(*match->nodes.front()) || !pays(*match)) return false;
    if (!match->windows) {
      editor_.bypass(node, *match->tensor);
    } else if (!editor_.replace(node, static_slice(*match->tensor, *match->windows))) {
      return false;
    }
    if (match->nodes.size() > 1) forms_.forget(node);
    editor_.count_step(rule.name);
    return true;
  }

  Editor& editor_;
  SliceForms& forms_;
  std::span<const Rule> rules_;
};

}  // namespace

void apply_rules(Editor& editor, SliceForms& forms, std::span<const Rule> rules) {
  Driver(editor, forms, rules).run();
}

}  // namespace shapewright
