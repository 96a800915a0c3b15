// Lays the pattern of a rule over tensors on a graph. It compares only ops, edges and numbers.
#pragma once

#include "engine/verify/tensor_rules/instance.h"

namespace shapewright::terms {

struct Overlay {
  std::vector<Node*> nodes;  // each after those that it reads, and so the root last
  std::vector<Pick> picks;
};

/// Calls `accept` on each way in which the pattern fits with `root` as its last node, until it returns true.
bool find_overlay(const TensorRule& rule, Node& root, int64_t opset,
                  const std::function<bool(const Overlay&)>& accept);

}  // namespace shapewright::terms
