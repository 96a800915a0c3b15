// A weight whose file is missing. It has a type, so shapes can be inferred, but it is no constant.
#pragma once

#include "engine/ir/tensor.h"

namespace shapewright {

/// Its reference to the file is among the `unparsed` fields.
inline bool is_absent(const Tensor& tensor) {
  return tensor.external && !tensor.bytes.data() && bit_width(tensor.element) > 0 && tensor.size() > 0;
}

}  // namespace shapewright
