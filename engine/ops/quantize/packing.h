// The layouts of `Pack`, `Unpack` and `DequantizePacked`, which their definitions and kernels share.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// Each `group_size` codes are the digits of one number in base `radix`, which takes `group_bits` bits.
struct CodeGroups {
  int64_t radix;
  int64_t group_size;
  int64_t group_bits;
};

CodeGroups code_groups(const OpContext& op);

/// One of GGUF's quantised formats: each block of `elements` takes `bytes`.
struct BlockFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
};

BlockFormat block_format(const OpContext& op);

}  // namespace shapewright
