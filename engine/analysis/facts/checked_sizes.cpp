#include "engine/analysis/facts/checked_sizes.h"

#include "engine/analysis/sources.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

bool reads_a_number_ahead_of_its_check(const Analysis& analysis, const Node& node) {
  const Value* tensor = node.input(0);
  if (!tensor || !tensor->type.shape) return false;
  const Shape& shape = *tensor->type.shape;
  if (!has_trait(node, Trait::reads_only_shape) && !node.is("Expand") &&
      !(node.is("Reshape") && constants_of(shape)))
    return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_constant() && analysis.varies_before_checks(*tensor, axis)) return true;
  }
  return false;
}

void hide_sizes(const Analysis& analysis, Value& value) {
  auto& dims = value.annotation.dims;
  for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
    if (analysis.varies_before_checks(value, axis)) (*dims)[axis].value.reset();
  }
}

}  // namespace

void hide_sizes_before_checks(const Analysis& analysis) {
  std::unordered_set<const Value*> read;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    if (reads_a_number_ahead_of_its_check(analysis, node)) read.insert(node.inputs[0]);
  });
  // Its own inference would bring a number back from any earlier tensor.
  for (const Value* value : with_sources(std::move(read))) {
    if (!value->producer) continue;
    for (Value* output : value->producer->outputs) {
      if (output == value) hide_sizes(analysis, *output);
    }
  }
}

}  // namespace shapewright
