#include <algorithm>

#include "engine/ops/contents.h"
#include "engine/rewrite/passes.h"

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

/// The target in which 0 copies a dimension and -1 takes the rest, if there is one for `to`.
std::optional<std::vector<int64_t>> constant_target(Scope& scope, const Shape& from, const Shape& to) {
  std::vector<int64_t> target;
  Expr others_nonzero = 1;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      target.push_back(to[axis].offset());
    } else if (axis < from.size() && scope.proves(eq(to[axis], from[axis]))) {
      target.push_back(0);
      others_nonzero = others_nonzero && ne(to[axis], 0);
    } else {
      target.push_back(-1);
    }
  }
  const auto inferred = std::ranges::count(target, -1);
  if (inferred > 1 || (inferred == 1 && !scope.proves(others_nonzero))) return std::nullopt;
  return target;
}

}  // namespace

void fold_known_contents(Editor& editor) {
  for (Node* node : editor.nodes()) {
    for (Value* output : std::vector(node->outputs)) {
      if (!output || output->uses.empty() || (editor.is_kept(*node) && is_output(*output))) continue;
      if (auto tensor = known_tensor(*output)) {
        editor.fold(*output, std::move(*tensor));
        editor.count_step("fold-known-contents");
      }
    }
  }
}

void fix_reshape_targets(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (!node->is("Reshape") || node->inputs.size() != 2 || node->inputs[1]->constant ||
        editor.is_kept(*node))
      continue;
    const auto& from = node->inputs[0]->type.shape;
    const Value* output = node->outputs.empty() ? nullptr : node->outputs[0];
    if (!from || !output || !output->type.shape || output->uses.empty()) continue;
    const auto target = constant_target(*editor.analysis().scope(*node->region), *from, *output->type.shape);
    if (target && editor.replace(*node, {"Reshape", {node->inputs[0], &editor.integers(*target)}})) {
      editor.count_step("constant-reshape-target");
    }
  }
}

}  // namespace shapewright
