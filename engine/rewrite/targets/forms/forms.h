// The other forms in which a node can be written for a target. Each gives the proposal its results, or throws
// Unfit. What each does rests on proved types, and `verify` proves the result for a given model.
#pragma once

#include "engine/rewrite/targets/proposal.h"

namespace shapewright::forms {

/// A table of indices has an entry for each row of a tensor, and goes into the file.
inline constexpr int64_t kLargestTable = 1 << 20;

/// `shape` after axes of length 1, as broadcasting reads it.
Shape with_rank(const Shape& shape, size_t rank);

// sizes.cpp
void state_sizes(Proposal& proposal);
void sums_as_terms(Proposal& proposal);
void restate_sizes(Proposal& proposal);
void sizes_from_scalars(Proposal& proposal);
void sizes_as_tensors(Proposal& proposal);
void hide_positions(Proposal& proposal);
void store_constant(Proposal& proposal);

// slices.cpp
void state_bounds(Proposal& proposal);
void slice_without_steps(Proposal& proposal);
void split_as_slices(Proposal& proposal);
void drop_empty_operands(Proposal& proposal);

// padding.cpp
void pad_then_slice(Proposal& proposal);
void pad_as_concat(Proposal& proposal);

// indices.cpp
void indices_from_zero(Proposal& proposal);
void indices_as_int32(Proposal& proposal);
void gather_as_slices(Proposal& proposal);
void gather_in_other_terms(Proposal& proposal);
void scatter_as_gather(Proposal& proposal);

// broadcasts.cpp
void expand_as_copies(Proposal& proposal);
void merge_axes(Proposal& proposal);

// products.cpp
void einsum_as_matmul(Proposal& proposal);
void unroll_recurrence(Proposal& proposal);
void zero_first_state(Proposal& proposal);

// convolutions.cpp
void transposed_conv_by_phases(Proposal& proposal);

// logic.cpp
void where_as_gather(Proposal& proposal);
void logic_as_arithmetic(Proposal& proposal);

}  // namespace shapewright::forms
