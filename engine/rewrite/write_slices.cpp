#include "engine/rewrite/write_slices.h"

#include <algorithm>

namespace shapewright {
namespace {

constexpr int64_t kSinceOperands = 10;  // before it, the bounds are attributes and there are no steps

bool is_of_input_sizes(const SymbolTable& symbols, const std::vector<AxisCut<Window>>& windows) {
  return std::ranges::all_of(windows, [&](const AxisCut<Window>& entry) {
    return symbols.only_inputs(entry.cut.start) && symbols.only_inputs(entry.cut.count) &&
           symbols.only_inputs(entry.cut.step);
  });
}

SliceWish best_operands(SliceForms& forms, Scope& scope, const Shape& shape,
                        const std::vector<AxisCut<Window>>& windows) {
  SliceWish wish;
  for (const auto& [axis, window] : windows) {
    if (scope.proves(same_indices(window, {0, shape[axis], 1}))) continue;
    const Bounds bounds = forms.written(scope, shape[axis], window);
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

}  // namespace

SliceWishes write_slices(Editor& editor, SliceForms& forms, bool keep_static) {
  SliceWishes wishes;
  for (Node* node : editor.nodes()) {
    const bool is_static = is_static_slice(*node);
    if (!is_static && (!node->is("Slice") || editor.is_kept(*node))) continue;
    const auto windows = forms.windows(*node);
    if (!windows || (is_static && keep_static && is_of_input_sizes(editor.analysis().symbols(), *windows)))
      continue;
    Value& tensor = *node->inputs[0];
    SliceWish wish =
        best_operands(forms, *editor.analysis().scope(*node->region), *tensor.type.shape, *windows);
    if (wish.axes.empty()) {
      editor.bypass(*node, tensor);
      continue;
    }
    const SliceForms::Operands* original = forms.original(*node);
    if (auto operation = constant_slice(editor, *node, wish, original);
        operation && editor.replace(*node, std::move(*operation)))
      continue;
    if (is_static && original) {
      Operation operation{"Slice", *original};
      operation.inputs.insert(operation.inputs.begin(), &tensor);
      Editor::restore(*node, std::move(operation));
    }
    wishes.emplace(node, std::move(wish));
  }
  return wishes;
}

}  // namespace shapewright
