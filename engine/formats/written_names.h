// The names under which values and nodes are written.
//
// Edges are pointers, so a rewrite can leave a value without a name, give two values of a region the same
// one, or use an outer value where an inner one hides its name. Such a value gets a new name in the file. So
// does the second of two nodes of one name in a region, which ONNX Runtime refuses.
#pragma once

#include <unordered_map>

#include "engine/ir/model.h"

namespace shapewright {

class WrittenNames {
 public:
  explicit WrittenNames(const Model& model);

  /// Empty for an operand that is left out.
  std::string_view operator()(const Value* value) const;
  std::string_view operator()(const Node& node) const;

 private:
  void rename_nodes(const Region& region);

  std::unordered_map<const Value*, std::string> renamed_;
  std::unordered_map<const Node*, std::string> renamed_nodes_;
};

}  // namespace shapewright
