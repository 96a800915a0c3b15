#include "engine/analysis/disputes/disputed_slices.h"

#include <algorithm>

namespace shapewright {
namespace {

std::vector<Expr> integers_in(const Value* value) {
  if (!value || !value->contents) return {};
  return integers_of(*value->contents).value_or(std::vector<Expr>());
}

}  // namespace

bool is_disputed_end(Expr end, Expr step) {
  return (end == kInt64Max || end == INT32_MAX) && lt(step, 0) == 1;
}

bool is_disputed_slice(const Node& node) {
  // That inference needs all operands, but the runtime may have folded any whose numbers we know.
  const auto is_computed = [](const Value* input) {
    const auto numbers = input && input->contents ? integers_of(*input->contents) : std::nullopt;
    return input && !(numbers && constants_of(*numbers));
  };
  if (!node.is("Slice") || !node.input(4) ||
      std::any_of(node.inputs.begin() + 1, node.inputs.end(), is_computed))
    return false;
  const std::vector<Expr> ends = integers_in(node.input(2));
  const std::vector<Expr> steps = integers_in(node.input(4));
  for (size_t index = 0; index < std::min(ends.size(), steps.size()); ++index) {
    if (is_disputed_end(ends[index], steps[index])) return true;
  }
  return false;
}

bool is_misread_as_empty(const Node& node) {
  if (!is_disputed_slice(node) || !node.inputs[0] || !node.inputs[0]->type.shape) return false;
  const Shape& shape = *node.inputs[0]->type.shape;
  const std::vector<Expr> ends = integers_in(node.input(2));
  const std::vector<Expr> axes = integers_in(node.input(3));
  const std::vector<Expr> steps = integers_in(node.input(4));
  for (size_t index = 0; index < std::min(ends.size(), steps.size()); ++index) {
    const int64_t stated = index < axes.size() ? axes[index].offset() : static_cast<int64_t>(index);
    const auto axis = static_cast<size_t>(stated < 0 ? stated + std::ssize(shape) : stated);
    if (is_disputed_end(ends[index], steps[index]) && axis < shape.size() && shape[axis].is_constant())
      return true;
  }
  return false;
}

std::vector<const Node*> find_disputed_slices(const Model& model) {
  std::vector<const Node*> found;
  for_each_node(*model.graph, [&](const Node& node) {
    if (is_disputed_slice(node)) found.push_back(&node);
  });
  return found;
}

}  // namespace shapewright
