// By default ONNX Runtime fuses some pairs of nodes into one that gives another result: `Mul(Div(1, a), 7)`
// of integers becomes `7 / a`. So no rewrite may leave such a pair where the original had none.
#pragma once

#include <set>

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

class FaultyFusions {
 public:
  /// Notes the pairs that the graph has before any rewrite, and keeps the nodes that already part one.
  explicit FaultyFusions(Editor& editor);

  /// Puts a node that changes nothing between the two of each new pair, and mends the single nodes that
  /// would be misread.
  void part_new_pairs();

 private:
  Editor& editor_;
  std::set<std::pair<const Node*, size_t>> original_;  // the second node of each pair, and its operand
  std::vector<Node*> separators_;                      // that an earlier run put in
};

}  // namespace shapewright
