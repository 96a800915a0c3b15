#include "engine/rewrite/passes/sizes/write_slices.h"

#include <algorithm>

#include "engine/analysis/disputes/disputed_slices.h"

namespace shapewright {
namespace {

constexpr int64_t kSinceOperands = 10;  // before it, the bounds are attributes and there are no steps

bool is_of_input_sizes(const SymbolTable& symbols, const std::vector<AxisCut<Window>>& windows) {
  return std::ranges::all_of(windows, [&](const AxisCut<Window>& entry) {
    return symbols.only_inputs(entry.cut.start) && symbols.only_inputs(entry.cut.count) &&
           symbols.only_inputs(entry.cut.step);
  });
}

/// False where the condition is too large to state.
Expr covers_axis(const Window& window, Expr extent) try {
  return same_indices(window, {0, extent, 1});
} catch (const ExprOverflow&) {
  return 0;
}

SliceOperands best_operands(Editor& editor, SliceForms& forms, const Node& node,
                            const std::vector<AxisCut<Window>>& windows, std::vector<Match::Proof>& proofs) {
  Scope& scope = *editor.analysis().scope(*node.region);
  const Shape& shape = *node.inputs[0]->type.shape;
  const auto claim = [&](Expr condition, std::string about) {
    proofs.push_back({condition, std::move(about)});
  };
  SliceOperands best;
  for (const auto& [axis, window] : windows) {
    const Expr is_whole = covers_axis(window, shape[axis]);
    if (scope.proves(is_whole)) {
      claim(is_whole, "that axis " + std::to_string(axis) + " is not cut");
      continue;
    }
    const Bounds bounds = forms.written(scope, shape[axis], window);
    if (editor.journal().is_recording() && is_constant(bounds)) {
      claim(same_indices(clamp_bounds(shape[axis], bounds), window),
            "that the constant bounds on axis " + std::to_string(axis) + " pick the same elements");
    }
    best.starts.push_back(bounds.start);
    best.ends.push_back(bounds.end);
    best.axes.emplace_back(static_cast<int64_t>(axis));
    best.steps.push_back(bounds.step);
  }
  return best;
}

/// Nothing unless all of `best` is constant.
std::optional<Operation> constant_slice(Editor& editor, const Node& node, const SliceOperands& best,
                                        const SliceForms::Operands* original) {
  const std::array lists{constants_of(best.starts), constants_of(best.ends), constants_of(best.axes),
                         constants_of(best.steps)};
  if (!std::ranges::all_of(lists, [](const auto& list) { return list.has_value(); })) return std::nullopt;
  Operation operation{"Slice", {node.inputs[0]}};
  if (editor.model().opset("") < kSinceOperands) {
    if (std::ranges::count(best.steps, Expr(1)) != std::ssize(best.steps)) {
      throw Error(describe(node) + ": a Slice has no steps before opset 10");
    }
    operation.attributes = {{"axes", *lists[2]}, {"ends", *lists[1]}, {"starts", *lists[0]}};
    return operation;
  }
  for (size_t index = 0; index < lists.size(); ++index) {
    // An operand that says the same already stays, so that a second run changes nothing.
    Value* old = original && index < original->size() ? (*original)[index] : nullptr;
    const bool same = old && old->constant && old->contents && old->type.element == ElementType::int64 &&
                      constants_of(integers_of(*old->contents).value()) == lists[index];
    operation.inputs.push_back(same ? old : &editor.integers(*lists[index]));
  }
  return operation;
}

bool could_be_written_better(const Node& node) {
  return node.is("Slice") && (has_computed_operand(node) || is_disputed_slice(node));
}

/// Returns whether that could be done.
bool write_as_constant(Editor& editor, Node& node, const SliceOperands& best,
                       const SliceForms::Operands* original) {
  if (best.axes.empty()) return editor.bypass(node, *node.inputs[0]);
  auto operation = constant_slice(editor, node, best, original);
  return operation && editor.replace(node, std::move(*operation));
}

}  // namespace

ComputedSlices write_slices(Editor& editor, SliceForms& forms, bool keep_static) {
  ComputedSlices computed;
  for (Node* node : editor.nodes()) {
    const bool is_static = is_static_slice(*node);
    if (!is_static && (editor.is_kept(*node) || !could_be_written_better(*node))) continue;
    const auto windows = forms.windows(*node);
    if (!windows || (is_static && keep_static && is_of_input_sizes(editor.analysis().symbols(), *windows)))
      continue;
    std::vector<Match::Proof> proofs;
    SliceOperands best = best_operands(editor, forms, *node, *windows, proofs);
    Author author = is_static ? kWriteSlice : kConstantSliceBounds;
    author.is_repeat = is_static && forms.was_written(*node);
    bool is_constant = false;
    editor.step(author, *node, [&] {
      for (const auto& [condition, about] : proofs) editor.claim(*node->region, condition, about);
      const SliceForms::Operands* original = forms.original(*node);
      is_constant = write_as_constant(editor, *node, best, original);
      if (is_constant || !is_static || !original) return;
      Operation operation{"Slice", *original};
      operation.inputs.insert(operation.inputs.begin(), node->inputs[0]);
      editor.set_operation(*node, std::move(operation));
    });
    if (!is_constant) computed.emplace(node, std::move(best));
    if (is_static && !is_static_slice(*node)) forms.mark_written(*node);
  }
  return computed;
}

}  // namespace shapewright
