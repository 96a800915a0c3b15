// The ops that the device runs. Each is a TunedKernel that is called while the steps work on the device.
#pragma once

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cuda/geometry.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec::gpu {

void add_attention_ops(TunedKernels& ops);
void add_elementwise_ops(TunedKernels& ops);
void add_gather_ops(TunedKernels& ops);
void add_image_ops(TunedKernels& ops);
void add_normalization_ops(TunedKernels& ops);
void add_reduction_ops(TunedKernels& ops);
bool non_zero(Lowering& node);
bool suppress(Lowering& node);
/// `QuantizeLinear` or `DequantizeLinear`.
bool rescale(Lowering& node);
bool top_k(Lowering& node);
/// For a `k` that is input 1 on the device, and valid up to `limit`.
bool top_k(Lowering& node, Extent k, int64_t limit);

/// The function of the operands, which broadcast to `dims`. It joins their chain where it can.
View mapped(SegmentBuilder& steps, Function function, ElementType element, const Dims& dims,
            std::vector<View> operands);
/// The same, with the type and dimensions of the first.
View mapped(SegmentBuilder& steps, Function function, const std::vector<View>& operands);
/// An input of one axis, so that it broadcasts along the channels of input 0.
View per_channel(Lowering& node, size_t input);
/// Dense rows, cut into as many parts as are worth a block.
RowKernel parts_of(const View& view, int64_t length);
/// Finds the best of each of the dense `rows`. With `values`, it ranks as TopK does, and sets those too.
void add_search(SegmentBuilder& steps, const View& indices, const View& rows, const Order& order,
                bool prefers_last, const View* values = nullptr);

/// Whether there is a device, and the node has not declined it.
bool may_use_device(const Lowering& node);
bool has_input_on_device(const Lowering& node, size_t first);

void add_kernel(SegmentBuilder& steps, std::vector<View> views, const Kernel& kernel,
                bool may_decline = false);

/// Calls `make` with a value of the type in which kernels compute on `element`, and returns its Kernel.
template <class Make>
Kernel computing_on(ElementType element, const Make& make) {
  if (element == ElementType::float64) return Kernel{make(double{})};
  return is_float(element) ? Kernel{make(float{})} : Kernel{make(int64_t{})};
}

template <class Make>
Kernel computing_on_floats(ElementType element, const Make& make) {
  return element == ElementType::float64 ? Kernel{make(double{})} : Kernel{make(float{})};
}

}  // namespace shapewright::exec::gpu
