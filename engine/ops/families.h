// One function for each file of op definitions.
#pragma once

#include "engine/ops/registry.h"

namespace shapewright {

void add_attention_ops(OpRegistry& ops);
void add_axis_ops(OpRegistry& ops);
void add_classical_ml_ops(OpRegistry& ops);
void add_concat_ops(OpRegistry& ops);
void add_constant_ops(OpRegistry& ops);
void add_convolution_ops(OpRegistry& ops);
void add_distance_ops(OpRegistry& ops);
void add_einsum_ops(OpRegistry& ops);
void add_elementwise_ops(OpRegistry& ops);
void add_gather_ops(OpRegistry& ops);
void add_generator_ops(OpRegistry& ops);
void add_matmul_ops(OpRegistry& ops);
void add_normalization_ops(OpRegistry& ops);
void add_optional_ops(OpRegistry& ops);
void add_packing_ops(OpRegistry& ops);
void add_pad_ops(OpRegistry& ops);
void add_pooling_ops(OpRegistry& ops);
void add_quantization_ops(OpRegistry& ops);
void add_rearrangement_ops(OpRegistry& ops);
void add_recurrent_ops(OpRegistry& ops);
void add_reduce_ops(OpRegistry& ops);
void add_reshape_ops(OpRegistry& ops);
void add_resize_ops(OpRegistry& ops);
void add_sampling_ops(OpRegistry& ops);
void add_selection_ops(OpRegistry& ops);
void add_sequence_ops(OpRegistry& ops);
void add_signal_ops(OpRegistry& ops);
void add_slice_dialect_ops(OpRegistry& ops);
void add_slice_ops(OpRegistry& ops);
void add_unravel_index_ops(OpRegistry& ops);
void add_text_ops(OpRegistry& ops);
void add_training_ops(OpRegistry& ops);
void add_transformer_ops(OpRegistry& ops);

}  // namespace shapewright
