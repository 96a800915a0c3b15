// The tensors from whose elements a size or an index is computed. No rewrite may round them in another way.
#pragma once

#include "engine/ir/model.h"

namespace shapewright::terms {

class DecisiveValues {
 public:
  explicit DecisiveValues(const Model& model);

  /// True also of a tensor that was made since.
  bool contains(const Value& value) const {
    return value.id >= is_decisive_.size() || is_decisive_[value.id];
  }

 private:
  void add(const Value* value);
  void add_sources(const Node& node);

  std::vector<bool> is_decisive_;
  std::vector<const Value*> pending_;
};

}  // namespace shapewright::terms
