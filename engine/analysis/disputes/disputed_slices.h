// Going down, ONNX Runtime's kernel reads the greatest end of a Slice as "through index 0", but the shape
// inference that it runs on loading reads it as "nothing". Both read the least end alike.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

bool is_disputed_end(Expr end, Expr step);

/// Whether the inferred node is a Slice with such an end among operands of known numbers. ONNX Runtime may
/// refuse the true shapes around it.
bool is_disputed_slice(const Node& node);
/// Whether it is, on an axis of a fixed size, where that inference comes to a wrong number.
bool is_misread_as_empty(const Node& node);
std::vector<const Node*> find_disputed_slices(const Model& model);

}  // namespace shapewright
