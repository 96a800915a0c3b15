// Decides whether a node runs on the device, and turns it into launches if so.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// False, with the node's steps back on the host, if there is no device, no kernel for this op and these
/// types, or no point: a size that the host can compute stays there.
bool lower_to_device(Lowering& node);
/// The same for a node that is not `is_regular`. A result whose size depends on data is padded.
bool lower_irregular_to_device(Lowering& node);

}  // namespace shapewright::exec
