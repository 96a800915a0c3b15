#include "engine/rewrite/matcher.h"

#include <algorithm>

#include "engine/analysis/inference_context.h"

namespace shapewright {
namespace {

class Matcher {
 public:
  Matcher(const Rule& rule, Analysis& analysis, Scope& scope)
      : rule_(rule), analysis_(analysis), scope_(scope) {}

  std::variant<Match, Mismatch> run(Node& root) {
    if (const char* reason = find_nodes(root)) return Mismatch{reason};
    if (!match_.tensor->type.shape) return Mismatch{"the rank is not known"};
    for (size_t index = 0; index < match_.nodes.size(); ++index) {
      auto cuts = rule_.pattern[index].op->read(InferenceContext(analysis_, *match_.nodes[index]));
      if (!cuts) return Mismatch{"the axes are not known"};
      listed_.push_back(std::move(*cuts));
    }
    if (rule_.replacement) match_.windows.emplace();
    for (size_t axis = 0; axis < match_.tensor->type.shape->size(); ++axis) {
      if (!match_axis(axis)) return Mismatch{"its condition is not proved"};
    }
    if (rule_.where && !changes_an_axis_) return Mismatch{"its condition is proved on no axis"};
    return std::move(match_);
  }

 private:
  const char* find_nodes(Node& root) {
    Node* node = &root;
    for (size_t step = rule_.pattern.size(); step-- > 0;) {
      const AxisOp& op = *rule_.pattern[step].op;
      if (!node || node->op != op.name || node->domain != op.domain) return "the ops differ";
      if (node->outputs.size() != 1 || !node->outputs[0] || !node->outputs[0]->type.shape)
        return "the rank is not known";
      if (node != &root && (node->region != root.region || node->outputs[0]->uses.size() > 1)) {
        return "an inner result is used elsewhere";
      }
      match_.nodes.insert(match_.nodes.begin(), node);
      match_.tensor = node->inputs[0];
      node = match_.tensor->producer;
    }
    return nullptr;
  }

  /// `sized`: known once the tensor's shape is, without reading any data.
  Expr test_form(const Syntax& call, Expr e) const {
    if (call.text == "constant") return scope_.simplify(e).is_constant() ? 1 : 0;
    const auto is_size = [&](const Atom* symbol) {
      return analysis_.symbols().origin(*symbol).kind != SymbolKind::element ||
             std::ranges::count(*match_.tensor->type.shape, Expr(*symbol)) > 0;
    };
    return std::ranges::all_of(e.symbols(), is_size) ||
                   std::ranges::all_of(scope_.simplify(e).symbols(), is_size)
               ? 1
               : 0;
  }

  bool match_axis(size_t axis) {
    const Expr extent = (*match_.tensor->type.shape)[axis];
    AxisBinding binding(rule_, extent, [this](const Syntax& call, Expr e) { return test_form(call, e); });
    AxisParameters parameters;
    bool is_listed = false;
    for (size_t index = 0; index < listed_.size(); ++index) {
      const auto found = std::ranges::find(listed_[index], axis, &AxisCut<AxisParameters>::axis);
      is_listed = is_listed || found != listed_[index].end();
      parameters = found != listed_[index].end()
                       ? found->cut
                       : rule_.pattern[index].op->whole((*match_.nodes[index]->inputs[0]->type.shape)[axis]);
      binding.bind(rule_.pattern[index], parameters);
    }
    if (rule_.when && !scope_.proves(binding.value(*rule_.when))) return false;
    if (!rule_.replacement) return true;
    if (!rule_.where || (is_listed && scope_.proves(binding.value(*rule_.where)))) {
      parameters = binding.values(*rule_.replacement);
      for (Expr& parameter : parameters) parameter = scope_.simplify(parameter);
      changes_an_axis_ = true;
    }
    const AxisOp& op = *rule_.replacement->op;
    if (parameters != op.whole(scope_.simplify(extent)))
      match_.windows->push_back({axis, op.window(extent, parameters)});
    return true;
  }

  const Rule& rule_;
  Analysis& analysis_;
  Scope& scope_;
  Match match_{};
  std::vector<std::vector<AxisCut<AxisParameters>>> listed_;  // for each node
  bool changes_an_axis_ = false;
};

}  // namespace

std::variant<Match, Mismatch> match_rule(const Rule& rule, Node& node, Analysis& analysis) {
  try {
    return Matcher(rule, analysis, *analysis.scope(*node.region)).run(node);
  } catch (const ExprOverflow&) {
  } catch (const SyntaxError&) {  // the same in a formula, or a division by 0
  }
  return Mismatch{"its arithmetic leaves the range of int64"};
}

}  // namespace shapewright
