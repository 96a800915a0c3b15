// The parts of the module that nvcc compiles.
#pragma once

#include <cuda_runtime_api.h>

#include "engine/runtime/cuda/device.h"

namespace shapewright::exec::gpu {

cudaError_t launch_kernel(const Kernel& kernel, const Memory& memory, cudaStream_t stream);

/// Fails unless the module has code that the current device can run.
cudaError_t probe_kernels();

}  // namespace shapewright::exec::gpu
