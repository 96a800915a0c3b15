// Reads NumPy's basic indexing into TensorFlow's encoding of it.
#pragma once

#include "shapewright/slice.h"

namespace sw::detail {

/// The bounds stay text. Throws Error.
StridedSlice parse_numpy_index(std::string_view index);

}  // namespace sw::detail
