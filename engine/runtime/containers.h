// Runs the ops on sequences and optionals in the frame's memory, so that a repeated run allocates nothing.
#pragma once

#include "engine/runtime/frame.h"

namespace shapewright::exec {

/// Whether the node takes or makes a sequence or an optional, so that no segment can hold it.
bool handles_containers(const Node& node, const Frame& frame);

/// False, with nothing set, for another op and for unusual or wrong operands: those are left to the op's
/// plain kernel, which also words the errors.
bool run_container_op(const Node& node, Frame& frame);

}  // namespace shapewright::exec
