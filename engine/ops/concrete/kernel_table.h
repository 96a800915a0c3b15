// The table of plain kernels. Each file in kernels/ adds its own.
#pragma once

#include <map>

#include "engine/ops/concrete/operands.h"

namespace shapewright::eval {

/// The element types that a kernel takes.
enum class Accepts : uint8_t {
  numbers,      // all that `convert` reads
  fixed_width,  // complex numbers too
  whole_bytes,  // those, but for the types narrower than a byte
};

/// Decodes the node's parameters. It is not called if every output is empty, so output 0 of an op with one
/// output has at least one element.
using Prepare = Body (*)(Operands&);
/// Makes the one output of an op that takes or makes a sequence or an optional.
using ContainerKernel = Datum (*)(ConcreteContext&, std::span<const Datum* const> inputs);

struct KernelEntry {
  Prepare prepare = nullptr;
  ContainerKernel on_containers = nullptr;
  Accepts accepts = Accepts::fixed_width;
};

class KernelTable {
 public:
  void add(std::string_view op, Prepare prepare, Accepts accepts = Accepts::numbers,
           std::string_view domain = "");
  void add(std::string_view op, ContainerKernel kernel);
  /// Null if there is none.
  const KernelEntry* find(std::string_view domain, std::string_view op) const;

 private:
  std::map<std::pair<std::string_view, std::string_view>, KernelEntry> entries_;  // the names are literals
};

const KernelTable& plain_kernels();

void add_attention_kernels(KernelTable& kernels);
void add_binary_kernels(KernelTable& kernels);
void add_block_format_kernels(KernelTable& kernels);
void add_cast_kernels(KernelTable& kernels);
void add_container_kernels(KernelTable& kernels);
void add_convolution_kernels(KernelTable& kernels);
void add_generator_kernels(KernelTable& kernels);
void add_indexing_kernels(KernelTable& kernels);
void add_loss_kernels(KernelTable& kernels);
void add_matmul_kernels(KernelTable& kernels);
void add_movement_kernels(KernelTable& kernels);
void add_normalization_kernels(KernelTable& kernels);
void add_packing_kernels(KernelTable& kernels);
void add_pooling_kernels(KernelTable& kernels);
void add_rearranging_kernels(KernelTable& kernels);
void add_recurrent_kernels(KernelTable& kernels);
void add_reduction_kernels(KernelTable& kernels);
void add_resize_kernels(KernelTable& kernels);
void add_sampling_kernels(KernelTable& kernels);
void add_selection_kernels(KernelTable& kernels);
void add_signal_kernels(KernelTable& kernels);
void add_stateful_kernels(KernelTable& kernels);
void add_suppression_kernels(KernelTable& kernels);
void add_unary_kernels(KernelTable& kernels);

}  // namespace shapewright::eval
