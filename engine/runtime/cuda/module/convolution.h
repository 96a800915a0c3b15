// Convolutions through cuDNN.
#pragma once

#include <cudnn.h>

#include "engine/runtime/cuda/device.h"
#include "engine/runtime/cuda/module/calls.h"

namespace shapewright::exec::gpu {

/// For the current device.
Owned<cudnnHandle_t> open_cudnn();

/// `handle` and `stream` must outlive the call, which is queued on what `stream` is then.
LibraryCall prepare_convolution(const Convolution& convolution, cudnnHandle_t handle,
                                const cudaStream_t& stream);

}  // namespace shapewright::exec::gpu
