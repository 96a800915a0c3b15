// Decides whether a node runs on the device, and turns it into launches if so.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// False, with the node's steps back on the host, if there is no device, no kernel for this op and these
/// types, or no point: a size that the host can compute stays there.
bool lower_to_device(Lowering& node);

}  // namespace shapewright::exec
