// Some importers keep sizes apart from tensors. They follow a size as a symbol only while it is a scalar that
// was picked from a `Shape`, or a list that is joined from such scalars.
#pragma once

#include <unordered_map>

#include "engine/ir/graph.h"

namespace shapewright {

class SymbolicSizes {
 public:
  bool contains(const Value& value);
  /// Whether its result is one.
  bool is_made_by(const Node& node) {
    return node.outputs.size() == 1 && node.outputs[0] && contains(*node.outputs[0]);
  }

 private:
  bool follows(const Node& node, size_t rank);

  std::unordered_map<const Value*, bool> known_;
};

/// Whether such an importer follows all sizes that these nodes compute, to where they shape a tensor.
bool are_all_sizes_symbolic(std::span<Node* const> nodes);

}  // namespace shapewright
