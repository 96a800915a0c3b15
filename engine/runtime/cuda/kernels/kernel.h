// Every kernel that a device can launch. Each is a plain struct of its parameters, passed by value.
#pragma once

#include <variant>

#include "engine/runtime/cuda/kernels/attention.h"
#include "engine/runtime/cuda/kernels/images.h"
#include "engine/runtime/cuda/kernels/map.h"
#include "engine/runtime/cuda/kernels/movement.h"
#include "engine/runtime/cuda/kernels/picking.h"
#include "engine/runtime/cuda/kernels/quantization.h"
#include "engine/runtime/cuda/kernels/rows.h"
#include "engine/runtime/cuda/kernels/top_k.h"

namespace shapewright::exec::gpu {

struct Kernel {
  std::variant<Copy, CopyPieces, Transpose, Gather, Scatter, Triangle, Unravel, FillPadding, StateShapes,
               ClampBounds, CopyWindows, SortShortRows<uint32_t>, SortShortRows<uint64_t>,
               SelectRows<uint32_t>, SelectRows<uint64_t>, SelectParts<uint32_t>, SelectParts<uint64_t>,
               SortTiles<uint32_t>, SortTiles<uint64_t>, MergeRuns<uint32_t>, MergeRuns<uint64_t>, Map<float>,
               Map<double>, Map<int64_t>, Reduce<float>, Reduce<double>, Reduce<int64_t>, Softmax<float>,
               Softmax<double>, Normalize<float>, Normalize<double>, FindBest, Accumulate<float>,
               Accumulate<double>, Accumulate<int64_t>, AccumulateRows<float>, AccumulateRows<double>,
               AccumulateRows<int64_t>, PoolWindows<float>, PoolWindows<double>, Resample<float>,
               Resample<double>, AlignBoxes<float>, AlignBoxes<double>, ListNonZero, Suppress, ListPicks,
               Weigh<float>, Weigh<double>, Rotate<float>, Rotate<double>, Rescale>
      parameters;
};

// The limit on a kernel's parameters that holds on every device.
static_assert(sizeof(Kernel) + sizeof(Memory) <= 4096);

}  // namespace shapewright::exec::gpu
