// Writing out the trips of a Loop.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// The number of trips, if `node` is a Loop that can be written out, and that may then leave no more nodes.
/// With `at_any_cost` it may leave more. It follows from stored constants alone, so it rests on no check that
/// unrolling could lose.
std::optional<int64_t> trips_to_unroll(const Editor& editor, const Node& node, bool at_any_cost);

/// The new nodes have no types until the graph is inferred again.
void unroll(Editor& editor, Node& loop, int64_t trips);

}  // namespace shapewright
