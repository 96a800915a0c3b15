// The attributes of ops, parsed: defaults filled in, axes counted from 0, older opsets read as they meant it.
// Definitions, kernels, executors and rules all read them here. Each is implemented in its op's file, and
// throws CannotRun for a value that the op refuses. Larger forms have headers of their own: movement/slice.h,
// movement/pad.h, reduce/reduce.h, linear/einsum.h, pointwise/activation.h and those in spatial/.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The axes from `begin` up to but not including `end`.
struct AxisRange {
  size_t begin;
  size_t end;
};

/// The axes that `Softmax`, `LogSoftmax` or `Hardmax` takes as one. Before opset 13 they reach to the last.
AxisRange softmax_axes(const OpContext& op);
/// The axes over which `LayerNormalization` and its relatives take their statistics. They reach to the last.
AxisRange normalized_axes(const OpContext& op);
/// Of a layer, instance, group or batch normalisation.
float normalization_epsilon(const OpContext& op);
/// The axes that `Shape` lists.
AxisRange shape_axes(const OpContext& op);

/// `rank` is that of the result.
size_t concat_axis(const OpContext& op, size_t rank);
size_t split_axis(const OpContext& op);
/// Of `Gather`, `GatherElements` and `ScatterElements`.
size_t gather_axis(const OpContext& op);
/// The number of leading axes that the data and the indices of `GatherND` share.
size_t gather_batch_axes(const OpContext& op);

/// Whether `Gelu` or `GeGLU` is the approximation by tanh.
bool uses_tanh(const OpContext& op);
/// Whether the remainder of `Mod` has the sign of the dividend.
bool is_truncating(const OpContext& op);
int64_t convolution_groups(const OpContext& op);

struct TopKAttributes {
  explicit TopKAttributes(const OpContext& op);
  size_t axis;
  bool largest;
  bool sorted;
};

struct GemmAttributes {
  explicit GemmAttributes(const OpContext& op);
  bool left_transposed;
  bool right_transposed;
  float alpha;
  float beta;
};

/// Of `RNN`, `GRU` and `LSTM`.
struct RecurrentAttributes {
  explicit RecurrentAttributes(const OpContext& op);
  bool batch_first;
  bool is_reverse;  // it has one direction, and that is backward
  int64_t directions;
};

}  // namespace shapewright
