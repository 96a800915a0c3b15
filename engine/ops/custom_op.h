// An op that the embedding program defines. A node reaches it through `Node::custom`.
#pragma once

#include <functional>

#include "engine/ops/context.h"
#include "engine/ops/op.h"

namespace shapewright {

struct CustomOp {
  /// Gives the memory of an output, to be filled. `dims` must be given where the definition left a size open.
  using Output = std::function<Tensor(size_t index, const std::vector<int64_t>* dims)>;

  std::function<void(OpContext&)> define;
  /// Empty if the op cannot run. An input that is left out has no element type. Throws CannotRun.
  std::function<void(const Node&, std::span<const Tensor> inputs, const Output&)> run;
};

/// The built-in definition of the node's op, or else its custom one, or else null. An opaque node has none.
inline OpDefinition definition_of(const Node& node) {
  if (node.is_opaque) return nullptr;
  if (const Op* builtin = op_of(node)) return builtin->define;
  if (!node.custom) return nullptr;
  return [](OpContext& op) { op.node().custom->define(op); };
}

}  // namespace shapewright
