// Finds the nodes whose op we know by name, but not at their opset or with their attributes. Nothing can be
// said of what such a node computes, so it counts as an unknown op.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// Sets `Node::is_opaque` where it is due, and never clears it.
void mark_opaque(Node& node, std::span<const Opset> opsets);
void mark_opaque(const Region& region, std::span<const Opset> opsets);
/// In the main graph, and in each function by its own opsets.
void mark_opaque(const Model& model);

/// What is not known about an opaque node: "opset 99 is not known; the newest is 29".
std::string why_opaque(const Node& node, std::span<const Opset> opsets);

}  // namespace shapewright
