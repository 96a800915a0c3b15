// What a value is computed from.
#pragma once

#include <unordered_set>

#include "engine/ir/graph.h"

namespace shapewright {

/// The node that makes `value`, if it is this op.
inline const Node* made_by(const Value* value, std::string_view op) {
  return value && value->producer && value->producer->is(op) ? value->producer : nullptr;
}

/// Whether a node of which `test` holds makes `value`, or something at most `depth` nodes back.
bool comes_of(const Value* value, bool (*test)(const Node&), int depth = 8);

/// ONNX Runtime and onnx's checker often do not know such a tensor's shape.
bool comes_of_control_flow(const Value* value);

/// `values`, and all that they are computed from, in regions too.
std::unordered_set<const Value*> with_sources(std::unordered_set<const Value*> values);

}  // namespace shapewright
