#include "engine/ops/registry.h"

#include "engine/ops/families.h"

namespace shapewright {

void OpRegistry::add(std::string_view op, OpDefinition definition, std::string_view domain) {
  domains_[domain][op] = definition;
}

void OpRegistry::add_all(std::initializer_list<std::string_view> ops, OpDefinition definition,
                         std::string_view domain) {
  for (const std::string_view op : ops) add(op, definition, domain);
}

OpDefinition OpRegistry::find(std::string_view domain, std::string_view op) const {
  const auto ops = domains_.find(domain);
  if (ops == domains_.end()) return nullptr;
  const auto found = ops->second.find(op);
  return found == ops->second.end() ? nullptr : found->second;
}

const OpRegistry& builtin_ops() {
  static const OpRegistry registry = [] {
    OpRegistry ops;
    add_attention_ops(ops);
    add_axis_ops(ops);
    add_classical_ml_ops(ops);
    add_concat_ops(ops);
    add_constant_ops(ops);
    add_convolution_ops(ops);
    add_distance_ops(ops);
    add_einsum_ops(ops);
    add_elementwise_ops(ops);
    add_gather_ops(ops);
    add_generator_ops(ops);
    add_matmul_ops(ops);
    add_normalization_ops(ops);
    add_optional_ops(ops);
    add_packing_ops(ops);
    add_pad_ops(ops);
    add_pooling_ops(ops);
    add_quantization_ops(ops);
    add_rearrangement_ops(ops);
    add_recurrent_ops(ops);
    add_reduce_ops(ops);
    add_reshape_ops(ops);
    add_resize_ops(ops);
    add_sampling_ops(ops);
    add_selection_ops(ops);
    add_sequence_ops(ops);
    add_signal_ops(ops);
    add_slice_dialect_ops(ops);
    add_slice_ops(ops);
    add_unravel_index_ops(ops);
    add_text_ops(ops);
    add_training_ops(ops);
    add_transformer_ops(ops);
    return ops;
  }();
  return registry;
}

}  // namespace shapewright
