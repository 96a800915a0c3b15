// A model's graph as it once was, for work that may have to be done again in another way.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

class Checkpoint {
 public:
  explicit Checkpoint(Model& model);

  /// Each node and value is again what it was, at the same address. Those made since belong to nothing.
  void restore() const;

 private:
  Model& model_;
  std::vector<Region> regions_;
  std::vector<Node> nodes_;
  std::vector<Value> values_;
  std::vector<Opset> opsets_;
  std::vector<Requirement> requirements_;
  size_t next_suffix_;
};

}  // namespace shapewright
