#include "engine/ops/opaque.h"

#include "engine/ops/op.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

std::string unknown_part(const Node& node, std::span<const Opset> opsets) {
  return what_is_unknown(node.domain, node.op, version_of(opsets, node.domain), node.attributes);
}

}  // namespace

void mark_opaque(Node& node, std::span<const Opset> opsets) {
  // What a custom op or one that nobody knows takes is not ours to say.
  if (!node.custom && !unknown_part(node, opsets).empty() &&
      (has_schema(node.domain, node.op) || find_op(node.domain, node.op)))
    node.is_opaque = true;
}

void mark_opaque(const Region& region, std::span<const Opset> opsets) {
  for_each_node(region, [&](Node& node) { mark_opaque(node, opsets); });
}

void mark_opaque(const Model& model) {
  mark_opaque(*model.graph, model.opsets);
  for (const Function& function : model.functions) mark_opaque(*function.body, function.opsets);
}

std::string why_opaque(const Node& node, std::span<const Opset> opsets) {
  const std::string reason = unknown_part(node, opsets);
  return reason.empty() ? "it is not known at the opset of the function that it comes from" : reason;
}

}  // namespace shapewright
