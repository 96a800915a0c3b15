// A second model with the same graph, for work that must leave the first as it is.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

struct ModelCopy {
  std::unique_ptr<Model> model;
  std::vector<Value*> originals;  // by the id of the copy
};

/// The copy shares the weights, and has no result of inference and no custom op. Expressions in attributes
/// become text, as a file has them.
ModelCopy copy_model(const Model& source);

}  // namespace shapewright
