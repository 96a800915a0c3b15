// The ops of each file. op.cpp makes the one table of them.
#pragma once

#include "engine/ops/op.h"

namespace shapewright {

using OpList = std::span<const Op>;

OpList activation_ops();
OpList arithmetic_ops();
OpList attention_ops();
OpList axis_ops();
OpList block_format_ops();
OpList cast_ops();
OpList classical_ml_ops();
OpList concat_ops();
OpList constant_ops();
OpList convolution_ops();
OpList distance_ops();
OpList einsum_ops();
OpList gather_ops();
OpList linear_attention_ops();
OpList logic_ops();
OpList matmul_ops();
OpList normalization_ops();
OpList optional_ops();
OpList packing_ops();
OpList pad_ops();
OpList pooling_ops();
OpList quantization_ops();
OpList random_ops();
OpList rearrangement_ops();
OpList recurrent_ops();
OpList reduce_ops();
OpList reshape_ops();
OpList resize_ops();
OpList sampling_ops();
OpList scatter_ops();
OpList selection_ops();
OpList sequence_ops();
OpList signal_ops();
OpList slice_dialect_ops();
OpList slice_ops();
OpList softmax_ops();
OpList suppression_ops();
OpList text_ops();
OpList training_ops();
OpList transformer_ops();
OpList unary_ops();
OpList unravel_index_ops();

}  // namespace shapewright
