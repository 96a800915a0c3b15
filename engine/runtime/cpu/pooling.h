// Pools over windows.
#pragma once

#include "engine/ops/spatial/averaging.h"
#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// In float32, by the node's `count_include_pad`. Nothing for windows that are unusual or very long.
std::optional<View> add_average_pool(Lowering& node, const View& image, const WindowAxes& axes);

}  // namespace shapewright::exec
