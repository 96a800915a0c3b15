// Whether to move a Transpose or a Reshape past the op after it. One such move saves nothing, so the question
// is whether moving all its like past the ops around makes the graph smaller.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/tensor_rules/matcher.h"

namespace shapewright::terms {

inline constexpr const char* kReshapeWouldStay = "moving the Reshape on would not make one go";

/// The Transpose or Reshape that the replacement has after the op that the pattern has after it, or null.
const Node* moved_node(const Instance& instance, const Overlay& overlay);
/// With `keeps_bits`, it passes only ops that ignore places.
bool move_pays(const Editor& editor, const Node& moved, const Node& passed, bool keeps_bits);
/// Reshapes are common, so most matches that move one are turned down by this, before they are worked out.
bool is_idle_move_of_reshape(const Editor& editor, const TensorRule& rule, const Overlay& overlay);

/// ONNX Runtime computes `Exp` and the like in one way for whole vectors, and in another for what is left
/// over. This is false for such ops.
bool ignores_places(const Node& node);

}  // namespace shapewright::terms
