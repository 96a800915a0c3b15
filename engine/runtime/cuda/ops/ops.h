// The ops that the device runs. Each is a TunedKernel that is called while the steps work on the device.
#pragma once

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cuda/geometry.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec::gpu {

void add_elementwise_ops(TunedKernels& ops);
void add_gather_ops(TunedKernels& ops);
void add_reduction_ops(TunedKernels& ops);
/// Also with `k` at its bound.
bool top_k(Lowering& node);

/// Whether there is a device, and the node has not declined it.
bool may_use_device(const Lowering& node);
bool has_input_on_device(const Lowering& node, size_t first);

void add_kernel(SegmentBuilder& steps, std::vector<View> views, const Kernel& kernel,
                bool may_decline = false);

/// Calls `make` with a value of the type in which kernels compute on `element`, and returns its Kernel.
template <class Make>
Kernel computing_on(ElementType element, const Make& make) {
  if (element == ElementType::float64) return {make(double{})};
  return is_float(element) ? Kernel{make(float{})} : Kernel{make(int64_t{})};
}

}  // namespace shapewright::exec::gpu
