#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {

const TunedKernel* find_tuned_kernel(const Node& node) {
  static const TunedKernels kKernels = [] {
    TunedKernels kernels;
    add_attention_kernels(kernels);
    add_block_product_kernels(kernels);
    add_concat_kernels(kernels);
    add_convolution_kernels(kernels);
    add_elementwise_kernels(kernels);
    add_fourier_kernels(kernels);
    add_fused_attention_kernels(kernels);
    add_fused_matmul_kernels(kernels);
    add_fused_normalization_kernels(kernels);
    add_gather_kernels(kernels);
    add_integer_product_kernels(kernels);
    add_lstm_kernels(kernels);
    add_matmul_kernels(kernels);
    add_pooling_kernels(kernels);
    add_resize_kernels(kernels);
    add_rotary_kernels(kernels);
    add_row_kernels(kernels);
    add_scaling_kernels(kernels);
    return kernels;
  }();
  return find_kernel(kKernels, node);
}

const TunedKernel* find_kernel(const TunedKernels& kernels, const Node& node) {
  const auto found = node.domain.empty() ? kernels.find(node.op) : kernels.find(node.domain + "." + node.op);
  return found == kernels.end() ? nullptr : &found->second;
}

}  // namespace shapewright::exec
