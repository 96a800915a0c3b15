#include "engine/ops/op.h"

#include <unordered_map>

#include "engine/ops/families.h"

namespace shapewright {

const std::vector<Op>& builtin_ops() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all;
    for (const OpList list : {activation_ops(),    arithmetic_ops(),
                              attention_ops(),     axis_ops(),
                              block_format_ops(),  cast_ops(),
                              classical_ml_ops(),  concat_ops(),
                              constant_ops(),      convolution_ops(),
                              distance_ops(),      einsum_ops(),
                              gather_ops(),        linear_attention_ops(),
                              logic_ops(),         matmul_ops(),
                              normalization_ops(), optional_ops(),
                              packing_ops(),       pad_ops(),
                              pooling_ops(),       quantization_ops(),
                              random_ops(),        rearrangement_ops(),
                              recurrent_ops(),     reduce_ops(),
                              reshape_ops(),       resize_ops(),
                              sampling_ops(),      scatter_ops(),
                              selection_ops(),     sequence_ops(),
                              signal_ops(),        slice_dialect_ops(),
                              slice_ops(),         softmax_ops(),
                              suppression_ops(),   text_ops(),
                              training_ops(),      transformer_ops(),
                              unary_ops(),         unravel_index_ops()})
      all.insert(all.end(), list.begin(), list.end());
    return all;
  }();
  return ops;
}

const Op* find_op(std::string_view domain, std::string_view name) {
  static const auto by_name = [] {
    std::unordered_multimap<std::string_view, const Op*> index(builtin_ops().size());
    for (const Op& op : builtin_ops()) index.emplace(op.name, &op);
    return index;
  }();
  for (auto [at, end] = by_name.equal_range(name); at != end; ++at) {
    if (at->second->domain == domain) return at->second;
  }
  return nullptr;
}

}  // namespace shapewright
