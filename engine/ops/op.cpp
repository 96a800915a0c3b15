#include "engine/ops/op.h"

#include <array>

#include "engine/ops/families.h"

namespace shapewright {
namespace {

/// Several times the number of ops.
constexpr size_t kSlots = 2048;

/// Every pass asks about every node, and hashing whole names was a measurable part of `optimize`.
size_t first_slot(std::string_view name) {
  if (name.empty()) return 0;
  const auto letter = [&](size_t at) -> size_t { return static_cast<unsigned char>(name[at]); };
  return (((letter(0) * 31 + letter(name.size() / 2)) * 31 + letter(name.size() - 1)) * 31 + name.size()) %
         kSlots;
}

}  // namespace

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
  static const auto slots = [] {
    std::array<const Op*, kSlots> table{};
    for (const Op& op : builtin_ops()) {
      size_t slot = first_slot(op.name);
      while (table[slot]) slot = (slot + 1) % kSlots;
      table[slot] = &op;
    }
    return table;
  }();
  size_t slot = first_slot(name);
  while (slots[slot] && (slots[slot]->name != name || slots[slot]->domain != domain))
    slot = (slot + 1) % kSlots;
  return slots[slot];
}

}  // namespace shapewright
