// Which of two nodes comes first, in constant time, while nodes are appended and moved.
#pragma once

#include <unordered_map>

#include "engine/ir/graph.h"

namespace shapewright {

class Places {
 public:
  /// Grows along the nodes of one region, up to its exit.
  uint64_t of(const Node& node);
  /// For a node that has moved to an earlier place, and whose place was asked for before.
  void note_move(const Node& node);
  void forget() { places_.clear(); }

 private:
  /// By node. Those without an entry are at the end of their region.
  std::unordered_map<const Node*, uint64_t> places_;
};

/// `node`, or the node of `region` that holds it. Null if there is none.
Node* lifted(Node* node, const Region& region);

/// Calls `visit` on each value that `node`, or anything in its regions, reads.
template <class Visit>
void for_each_read(const Node& node, const Visit& visit) {
  for (Value* input : node.inputs) {
    if (input) visit(*input);
  }
  for (const Region* inner : node.regions()) {
    for (const Node* held : inner->nodes) for_each_read(*held, visit);
    for_each_read(*inner->exit, visit);
  }
}

}  // namespace shapewright
