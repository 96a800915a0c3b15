#include "engine/rewrite/optimize.h"

#include <algorithm>

#include "engine/rewrite/driver.h"
#include "engine/rewrite/passes.h"
#include "engine/rewrite/rebuild_shapes.h"

namespace shapewright {
namespace {

/// The choices are greedy, so a further round may find more; one that finds nothing ends it.
constexpr int kMostRebuilds = 4;

void update_own_opset(Model& model) {
  bool is_used = false;
  const auto look = [&](const Node& node) { is_used = is_used || node.domain == kOwnDomain; };
  for_each_node(*model.graph, look);
  for (const Function& function : model.functions) for_each_node(*function.body, look);
  if (!is_used) std::erase_if(model.opsets, [](const Opset& opset) { return opset.domain == kOwnDomain; });
  if (is_used && model.opset(kOwnDomain) == 0) model.opsets.push_back({std::string(kOwnDomain), 1});
}

}  // namespace

Optimization optimize(Model& model, const OptimizeOptions& options) {
  Optimization result;
  result.before = take_census(model);
  const size_t inlined = inline_slicing_calls(model);
  result.analysis = std::make_unique<Analysis>(model, options.analysis);

  Editor editor(*result.analysis, options.keep_checks);
  editor.count_step("inline-call", inlined);
  editor.remove_dead_code();  // first, because a dead branch has no facts to give
  take_decided_branches(editor);
  fold_known_contents(editor);
  fix_reshape_targets(editor);
  editor.remove_dead_code();

  SliceForms forms(*result.analysis);
  // Once shapes are rebuilt, a slice whose inner result was used only for its shape can be fused.
  for (int round = 0; round < kMostRebuilds; ++round) {
    apply_rules(editor, forms, options.rules);
    if (!rebuild_shapes(editor, write_slices(editor, forms, options.keep_static_slices))) break;
    forms.forget_operands();
  }
  update_own_opset(model);

  result.after = take_census(model);
  result.steps = editor.steps();
  result.dynamic_slices = explain_dynamic_slices(*result.analysis);
  return result;
}

}  // namespace shapewright
