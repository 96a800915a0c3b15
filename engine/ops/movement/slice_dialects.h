// The dynamic slices of other frameworks, as ops of kOwnDomain.
#pragma once

#include "engine/ops/movement/slice.h"

namespace shapewright {

/// Inputs: the data, and a begin and a size for each axis. A size of -1 reaches the end. Nothing is clamped.
inline constexpr std::string_view kSizedSlice = "SizedSlice";

/// NumPy's indexing, as TensorFlow encodes it. Inputs: the data, and a begin, an end and a stride for each
/// entry of the index. Bit `i` of the attributes `begin_mask`, `end_mask`, `ellipsis_mask`, `new_axis_mask`
/// and `shrink_axis_mask` speaks of entry `i`.
inline constexpr std::string_view kStridedSlice = "StridedSlice";

/// What an entry of a `StridedSlice`'s index is.
enum class IndexEntry : uint8_t { range, ellipsis, new_axis, shrink };

bool has_mask_bit(const OpContext& op, std::string_view mask, size_t entry);
/// The `count` entries of the index, and the ellipsis that is implied at the end if there is none.
std::vector<IndexEntry> index_entries(const OpContext& op, size_t count);

struct StridedSliceCuts {
  /// A shrunk axis has a window of one element.
  std::vector<AxisCut<Window>> windows;
  /// For each axis of the output, the axis of the input; -1 for a new one.
  std::vector<int> sources;
};

/// States the node's requirements too. Nothing if the bounds are not followed.
std::optional<StridedSliceCuts> strided_slice_cuts(OpContext& op);

}  // namespace shapewright
