// The parts of the module that nvcc compiles.
#pragma once

#include <cuda_runtime_api.h>

#include "engine/runtime/cuda/device.h"

namespace shapewright::exec::gpu {

cudaError_t launch_kernel(const Kernel& kernel, const Memory& memory, cudaStream_t stream);

/// With no scratch in `memory`, this only sets `sort.scratch_bytes`.
cudaError_t launch_sort(Sort& sort, const Memory& memory, cudaStream_t stream);

}  // namespace shapewright::exec::gpu
