// Prepares a segment: runs each op's definition on actual sizes, computes what is known already, and lowers
// the rest to steps.
#pragma once

#include "engine/runtime/cpu/threads.h"
#include "engine/runtime/plan/segment.h"

namespace shapewright::exec {

/// The longest segment at the front of `tasks` that can be prepared from what `frame` holds. It stops before
/// control flow, before an op on sequences or strings, and before an op whose shape depends on data that the
/// segment itself computes; so it may have no tasks. Throws Error if a node cannot run.
Segment prepare_segment(std::span<const Task> tasks, Frame& frame, const Threads& threads);

}  // namespace shapewright::exec
