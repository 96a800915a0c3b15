// Going down, ONNX Runtime's kernel reads the greatest end of a Slice as "through index 0", but the shape
// inference that it runs on loading reads it as "nothing". Both read the least end alike.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

bool is_disputed_end(Expr end, Expr step);

/// The slices of an inferred model that have such an end stored in the file. ONNX Runtime may refuse the true
/// shapes around them.
std::vector<const Node*> find_disputed_slices(const Model& model);

}  // namespace shapewright
