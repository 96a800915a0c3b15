// The names under which values are written.
//
// Edges are pointers, so a rewrite can leave a value without a name, give two values of a region the same
// one, or use an outer value where an inner one hides its name. Such a value gets a new name in the file.
#pragma once

#include <unordered_map>

#include "engine/ir/model.h"

namespace shapewright {

class WrittenNames {
 public:
  explicit WrittenNames(const Model& model);

  /// Empty for an operand that is left out.
  std::string_view operator()(const Value* value) const;

 private:
  std::unordered_map<const Value*, std::string> renamed_;
};

}  // namespace shapewright
