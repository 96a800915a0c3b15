// ONNX Runtime carries a quantisation across the nodes beside it that move data, and may then fail to load
// the model. Other back ends look for the quantised op as it is. So no such node is put there.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

bool moves_data(const Node& node);
/// Whether a `DequantizeLinear` gives `value`. Nodes between them that a runtime may drop do not count.
bool follows_dequantize(const Value* value);
/// Whether a `QuantizeLinear` reads `value`, likewise.
bool precedes_quantize(const Value* value);

}  // namespace shapewright
