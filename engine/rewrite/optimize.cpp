#include "engine/rewrite/optimize.h"

#include <algorithm>

#include "engine/rewrite/driver.h"
#include "engine/rewrite/onnx_forms.h"
#include "engine/rewrite/passes.h"
#include "engine/rewrite/rebuild_shapes.h"

namespace shapewright {
namespace {

/// One pass opens chances for another, so they go round until a round takes no step.
constexpr int kMostRounds = 12;

void check_names(const OptimizeOptions& options) {
  for (const std::string& name : options.disabled) {
    if (std::ranges::count(options.rules, name, &Rule::name) +
            std::ranges::count(kNativePasses, name, &NativePass::name) ==
        0)
      throw Error("there is no rule or pass named '" + printable(name) +
                  "' to disable; 'shapewright rules list' names them");
  }
}

/// This comes first, because a dead branch has no facts to give.
void remove_unused_nodes(Editor& editor) {
  const std::vector<Node*> dead = editor.dead_code();
  if (dead.empty()) return;
  if (!editor.journal().allows(kRemoveDeadCode.name)) return editor.keep(dead);
  editor.journal().begin(dead);
  editor.remove_dead_code();
  editor.journal().finish(kRemoveDeadCode.name);
}

void run_round(Editor& editor, SliceForms& forms, const OptimizeOptions& options) {
  const size_t steps = editor.journal().size();
  take_decided_branches(editor);
  drop_identities(editor);
  fold_known_contents(editor);
  bool has_learned = fold_constants(editor);
  if (!has_learned) fix_reshape_targets(editor);
  if (editor.journal().size() > steps) editor.remove_dead_code();
  merge_constants(editor);
  has_learned = merge_duplicates(editor) || has_learned;
  if (has_learned) {
    editor.remove_dead_code();
    return editor.analysis().infer_again();
  }
  apply_rules(editor, forms, options.rules);
  rebuild_shapes(editor, write_slices(editor, forms, options.keep_static_slices));
  forms.forget_operands();
}

/// Fresh symbols are named after tensors and tied to nodes, so with any of them a graph that has changed must
/// be inferred again to be seen as a later run would see it.
void run_rounds(Editor& editor, const OptimizeOptions& options) {
  Analysis& analysis = editor.analysis();
  SliceForms forms(analysis);
  size_t inferred_at = editor.journal().size();
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t steps = editor.journal().size();
    run_round(editor, forms, options);
    if (editor.journal().size() > steps) continue;
    drop_output_identities(editor);
    const auto is_fresh = [](const SymbolOrigin& origin) { return origin.node != nullptr; };
    if (editor.journal().size() > inferred_at && std::ranges::any_of(analysis.symbols().all(), is_fresh)) {
      analysis.infer_again();
      inferred_at = editor.journal().size();
    } else if (editor.journal().size() == steps) {
      return;
    }
  }
}

}  // namespace

Optimization optimize(Model& model, const OptimizeOptions& options) {
  check_names(options);
  Optimization result;
  result.before = take_census(model);
  Journal journal(options.disabled, options.stop_after, options.record);
  inline_sizing_calls(model, journal);
  result.analysis = std::make_unique<Analysis>(model, options.analysis);
  if (options.see_original) options.see_original(*result.analysis);

  Editor editor(*result.analysis, journal, options.keep_checks, options.keep);
  remove_unused_nodes(editor);
  expand_own_ops(editor, options.keep_static_slices);
  run_rounds(editor, options);
  update_own_opset(model);

  result.after = take_census(model);
  result.steps = journal.counts();
  result.history = std::move(journal.history());
  result.offers = find_offers(*result.analysis);
  result.dynamic_slices = explain_dynamic_slices(*result.analysis);
  return result;
}

}  // namespace shapewright
