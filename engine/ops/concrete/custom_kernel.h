// Runs the kernel that the embedding program gave for an op of its own.
#pragma once

#include "engine/ops/concrete/kernel.h"

namespace shapewright {

bool has_custom_kernel(const Node& node);

/// As `prepare_kernel`, for a node that `has_custom_kernel`. The node must outlive the kernel.
Kernel prepare_custom_kernel(ConcreteContext& op);

}  // namespace shapewright
