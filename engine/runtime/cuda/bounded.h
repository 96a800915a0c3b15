// Sizes that only the device knows. `TopK` and the dynamic slices read their operands there, and lay their
// results out at a proved bound, padded. The ops that usually follow carry the padding along.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// For a node whose inputs are padded, or whose shape depends on data. Its op has been given its inputs, and
/// is not defined yet. False if the host must learn the sizes first.
bool lower_at_bounds(Lowering& node, const Assignment& sizes);

namespace gpu {

/// What inference has proved of the length of an output's axis, at these input sizes.
Interval proved_length(const Lowering& node, size_t axis, const Assignment& sizes);

/// `Slice`, `SizedSlice` or `StridedSlice`.
bool slice_at_bounds(Lowering& node, const Assignment& sizes);

}  // namespace gpu
}  // namespace shapewright::exec
