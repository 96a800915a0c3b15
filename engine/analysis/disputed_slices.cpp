#include "engine/analysis/disputed_slices.h"

namespace shapewright {
namespace {

std::vector<Expr> stored_integers(const Value* value) {
  if (!value || !value->constant || !value->contents) return {};
  return integers_of(*value->contents).value_or(std::vector<Expr>());
}

bool has_disputed_end(const Node& slice) {
  const std::vector<Expr> steps = stored_integers(slice.input(4));
  const std::vector<Expr> ends = stored_integers(slice.input(2));
  for (size_t index = 0; index < std::min(ends.size(), steps.size()); ++index) {
    if (is_disputed_end(ends[index], steps[index])) return true;
  }
  return false;
}

}  // namespace

bool is_disputed_end(Expr end, Expr step) {
  return (end == kInt64Max || end == INT32_MAX) && lt(step, 0) == 1;
}

std::vector<const Node*> find_disputed_slices(const Model& model) {
  std::vector<const Node*> found;
  for_each_node(*model.graph, [&](const Node& node) {
    if (node.is("Slice") && has_disputed_end(node)) found.push_back(&node);
  });
  return found;
}

}  // namespace shapewright
