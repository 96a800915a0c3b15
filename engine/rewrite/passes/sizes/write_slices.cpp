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

SliceWish best_operands(Editor& editor, SliceForms& forms, const Node& node,
                        const std::vector<AxisCut<Window>>& windows) {
  Scope& scope = *editor.analysis().scope(*node.region);
  const Shape& shape = *node.inputs[0]->type.shape;
  const auto claim = [&](Expr condition, std::string about) {
    editor.journal().claim(editor.analysis(), *node.region, condition, std::move(about));
  };
  SliceWish wish;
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
    wish.starts.push_back(bounds.start);
    wish.ends.push_back(bounds.end);
    wish.axes.emplace_back(static_cast<int64_t>(axis));
    wish.steps.push_back(bounds.step);
  }
  return wish;
}

/// Nothing unless all of `wish` is constant.
std::optional<Operation> constant_slice(Editor& editor, const Node& node, const SliceWish& wish,
                                        const SliceForms::Operands* original) {
  const std::array lists{constants_of(wish.starts), constants_of(wish.ends), constants_of(wish.axes),
                         constants_of(wish.steps)};
  if (!std::ranges::all_of(lists, [](const auto& list) { return list.has_value(); })) return std::nullopt;
  Operation operation{"Slice", {node.inputs[0]}};
  if (editor.model().opset("") < kSinceOperands) {
    if (std::ranges::count(wish.steps, Expr(1)) != std::ssize(wish.steps)) {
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

/// A slice that no rule made static is changed only as a step of its own. Returns whether there is no more to
/// wish.
bool write_as_constant(Editor& editor, Node& node, const SliceWish& wish,
                       const SliceForms::Operands* original) {
  if (node.is("Slice") && !editor.journal().allows(kConstantSliceBounds.name)) return false;
  if (wish.axes.empty()) return editor.bypass(node, *node.inputs[0]);
  auto operation = constant_slice(editor, node, wish, original);
  return operation && editor.replace(node, std::move(*operation));
}

}  // namespace

SliceWishes write_slices(Editor& editor, SliceForms& forms, bool keep_static) {
  Journal& journal = editor.journal();
  SliceWishes wishes;
  for (Node* node : editor.nodes()) {
    const bool is_static = is_static_slice(*node);
    if (!is_static && (editor.is_kept(*node) || !could_be_written_better(*node))) continue;
    const auto windows = forms.windows(*node);
    if (!windows || (is_static && keep_static && is_of_input_sizes(editor.analysis().symbols(), *windows)))
      continue;
    if (!is_static || !forms.was_written(*node)) journal.begin(*node);
    SliceWish wish = best_operands(editor, forms, *node, *windows);
    const SliceForms::Operands* original = forms.original(*node);
    const bool is_done = write_as_constant(editor, *node, wish, original);
    if (!is_done) wishes.emplace(node, std::move(wish));
    if (!is_done && is_static && original) {
      Operation operation{"Slice", *original};
      operation.inputs.insert(operation.inputs.begin(), node->inputs[0]);
      Editor::restore(*node, std::move(operation));
      journal.made(*node);
    }
    if (is_done && !is_static) journal.finish(kConstantSliceBounds.name);
    if (is_static && !is_static_slice(*node)) {
      journal.finish_uncounted(kWriteSlice.name);
      forms.mark_written(*node);
    }
    journal.abandon();
  }
  return wishes;
}

}  // namespace shapewright
