// Every kernel that a device can launch. Each is a plain struct of its parameters, passed by value.
#pragma once

#include <variant>

#include "engine/runtime/cuda/kernels/dynamic_slice.h"
#include "engine/runtime/cuda/kernels/movement.h"
#include "engine/runtime/cuda/kernels/rows.h"

namespace shapewright::exec::gpu {

struct Kernel {
  std::variant<Copy, Gather, Scatter, Unravel, FillPadding, ClampBounds, CopyWindows, MakeKeys, MakeRowKeys,
               TakeFirst, SetLength, Map<float>, Map<double>, Map<int64_t>, Reduce<float>, Reduce<double>,
               Reduce<int64_t>, Softmax<float>, Softmax<double>, Normalize<float>, Normalize<double>,
               FindBest, Accumulate<float>, Accumulate<double>, Accumulate<int64_t>>
      parameters;
};

// The limit on a kernel's parameters that holds on every device.
static_assert(sizeof(Kernel) + sizeof(Memory) <= 4096);

}  // namespace shapewright::exec::gpu
