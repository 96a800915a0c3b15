#include <algorithm>

#include "engine/ops/symbolic/contents.h"
#include "engine/rewrite/passes/passes.h"
#include "engine/rewrite/passes/sizes/reshape_forms.h"

namespace shapewright {
namespace {

template <class Real>
std::optional<Tensor> real_tensor(const Value& value, std::vector<int64_t> dims) {
  std::vector<Real> reals;
  for (const Element& element : *value.contents) {
    const auto real = real_of(element);
    if (!real || *real == 0) return std::nullopt;  // a fraction has no sign of zero
    reals.push_back(static_cast<Real>(*real));
  }
  return make_tensor(value.type.element, std::move(dims), std::as_bytes(std::span(reals)));
}

std::optional<Tensor> known_tensor(const Value& value) {
  const auto is_constant = [](const Element& element) {
    return element.known() && element.numerator.is_constant();
  };
  if (value.constant || !value.contents || !std::ranges::all_of(*value.contents, is_constant))
    return std::nullopt;
  std::vector<int64_t> dims = constants_of(*value.type.shape).value();
  const ElementType element = value.type.element;
  if (element == ElementType::float32) return real_tensor<float>(value, std::move(dims));
  if (element == ElementType::float64) return real_tensor<double>(value, std::move(dims));
  // Narrower integers are mostly quantised data, whose ops back ends want to see.
  if (element != ElementType::int64 && element != ElementType::int32 && element != ElementType::boolean)
    return std::nullopt;
  return make_integer_tensor(element, std::move(dims),
                             constants_of(integers_of(*value.contents).value()).value());
}

}  // namespace

void fold_known_contents(Editor& editor) {
  const auto stays = [&](Use use) { return is_output(use) || editor.is_kept(*use.node); };
  for (Node* node : editor.nodes()) {
    for (Value* output : node->outputs) {
      if (!output || output->constant || output->uses.empty() ||
          (editor.is_kept(*node) && std::ranges::any_of(output->uses, stays)))
        continue;
      auto tensor = known_tensor(*output);
      if (tensor && editor.can_store(*output))
        editor.step(kFoldKnownContents, *output, [&] { editor.fold(*output, std::move(*tensor)); });
    }
  }
}

void fix_reshape_targets(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (!node->is("Reshape") || node->inputs.size() != 2 || node->inputs[1]->constant) continue;
    Value& tensor = *node->inputs[0];
    const Value* output = node->outputs.empty() ? nullptr : node->outputs[0];
    if (!tensor.type.shape || !output || !output->type.shape || output->uses.empty()) continue;
    editor.step(kConstantReshapeTarget, *node, [&] {
      const auto form =
          reshape_form(*editor.analysis().scope(*node->region), tensor, *node, editor.model().opset(""));
      if (!form || !form->recipe.values.empty()) return;
      editor.claim(*node->region, form->condition, "that the new target gives the same shape");
      editor.replace(*node, editor.operation_of(form->recipe, {&tensor}));
    });
  }
}

}  // namespace shapewright
