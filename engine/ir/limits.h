// The limits that the readers, the builder and inference must agree on.
#pragma once

#include <cstddef>

namespace shapewright {

inline constexpr size_t kLargestRank = 64;

}  // namespace shapewright
