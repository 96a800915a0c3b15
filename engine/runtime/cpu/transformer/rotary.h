// Rotary embeddings, and the tables that they and other embeddings read.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// The rows of the matrix at that input for `indices` of int32 or int64, in float32. A step checks each
/// index.
View add_table_rows(Lowering& node, size_t table_input, const View& indices);

/// `heads` is `[batch, heads, length, width]`, and the tables are `[batch, length, pairs]`. The pairs are
/// neighbours if `is_interleaved`, and else half of the rotated part apart.
View add_rotation(SegmentBuilder& steps, const View& heads, const View& cosines, const View& sines,
                  bool is_interleaved);

/// int64 `[batch, length]`: counts up from the first of every `stride` numbers of `starts`, which is int64.
View add_positions(SegmentBuilder& steps, const View& starts, int64_t stride, int64_t batch, int64_t length);

}  // namespace shapewright::exec
