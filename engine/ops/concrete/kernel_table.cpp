#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {

void KernelTable::add(std::string_view op, Prepare prepare, Accepts accepts, std::string_view domain) {
  KernelEntry& entry = entries_[{domain, op}];
  entry.prepare = prepare;
  entry.accepts = accepts;
}

void KernelTable::add(std::string_view op, ContainerKernel kernel) {
  entries_[{"", op}].on_containers = kernel;
}

const KernelEntry* KernelTable::find(std::string_view domain, std::string_view op) const {
  const auto found = entries_.find({domain, op});
  return found == entries_.end() ? nullptr : &found->second;
}

const KernelTable& plain_kernels() {
  static const KernelTable table = [] {
    KernelTable kernels;
    add_attention_kernels(kernels);
    add_binary_kernels(kernels);
    add_block_format_kernels(kernels);
    add_cast_kernels(kernels);
    add_container_kernels(kernels);
    add_convolution_kernels(kernels);
    add_generator_kernels(kernels);
    add_indexing_kernels(kernels);
    add_loss_kernels(kernels);
    add_matmul_kernels(kernels);
    add_movement_kernels(kernels);
    add_normalization_kernels(kernels);
    add_packing_kernels(kernels);
    add_pooling_kernels(kernels);
    add_rearranging_kernels(kernels);
    add_recurrent_kernels(kernels);
    add_reduction_kernels(kernels);
    add_resize_kernels(kernels);
    add_sampling_kernels(kernels);
    add_selection_kernels(kernels);
    add_signal_kernels(kernels);
    add_stateful_kernels(kernels);
    add_suppression_kernels(kernels);
    add_unary_kernels(kernels);
    return kernels;
  }();
  return table;
}

}  // namespace shapewright::eval
