#include "engine/rewrite/editor/history.h"

namespace shapewright {
namespace {

std::vector<ValueSketch> sketches(std::span<Value* const> values) {
  std::vector<ValueSketch> all;
  for (const Value* value : values) all.push_back(value ? sketch(*value) : ValueSketch{});
  return all;
}

}  // namespace

ValueSketch sketch(const Value& value) {
  return {value.name, value.type, value.contents, value.constant != nullptr, value.id, value.constant};
}

NodeSketch sketch(const Node& node) {
  NodeSketch result{
      node.id,        node.op, node.domain, node.name, sketches(node.inputs), sketches(node.outputs),
      node.attributes};
  std::erase_if(result.attributes, [](const Attribute& attribute) {
    return std::holds_alternative<Region*>(attribute.data) ||
           std::holds_alternative<std::vector<Region*>>(attribute.data);
  });
  return result;
}

}  // namespace shapewright
