// The tuned kernels. Each family's file adds its own; every other op, type and attribute has its plain
// kernel. Some quantised and fused ops have only a tuned one, and so are never folded.
#pragma once

#include "engine/ops/attributes.h"
#include "engine/runtime/cpu/operands.h"

namespace shapewright::exec {

/// Adds the node's steps and sets its outputs, or returns false, having set none, to leave the node to its
/// plain kernel. Input 0 and output 0 exist, and no tensor is empty, except an operand of `Concat`
/// or of an op without a plain kernel.
using TunedKernel = std::function<bool(Lowering&)>;
using TunedKernels = std::unordered_map<std::string_view, TunedKernel>;

/// Null if the op has none.
const TunedKernel* find_tuned_kernel(const Node& node);
const TunedKernel* find_kernel(const TunedKernels& kernels, const Node& node);

void add_attention_kernels(TunedKernels& kernels);
void add_block_product_kernels(TunedKernels& kernels);
void add_concat_kernels(TunedKernels& kernels);
void add_convolution_kernels(TunedKernels& kernels);
void add_elementwise_kernels(TunedKernels& kernels);
void add_fourier_kernels(TunedKernels& kernels);
void add_fused_attention_kernels(TunedKernels& kernels);
void add_fused_matmul_kernels(TunedKernels& kernels);
void add_fused_normalization_kernels(TunedKernels& kernels);
void add_gather_kernels(TunedKernels& kernels);
void add_integer_product_kernels(TunedKernels& kernels);
void add_lstm_kernels(TunedKernels& kernels);
void add_matmul_kernels(TunedKernels& kernels);
void add_pooling_kernels(TunedKernels& kernels);
void add_resize_kernels(TunedKernels& kernels);
void add_rotary_kernels(TunedKernels& kernels);
void add_row_kernels(TunedKernels& kernels);
void add_scaling_kernels(TunedKernels& kernels);

// What the device uses too, as it does all of the concat and matmul families.
void add_shared_row_kernels(TunedKernels& kernels);
/// The output and the inputs of a pointwise op, and then the first `parameters` of its activation's
/// attributes.
std::vector<View> map_operands(Lowering& node, size_t parameters);
/// Before opset 7, `axis` placed the second operand.
inline bool broadcasts_as_numpy(const Lowering& node) { return !node.op.has_attribute("axis"); }
/// The output, the input and the bounds of `Clip`, with these for bounds that are left out. Empty if it is
/// unusual.
std::vector<View> clip_operands(Lowering& node, View low, View high);
/// Input 0 as dense rows, each of which holds the axes that `is_in_row` marks.
View input_as_rows(Lowering& node, const std::vector<bool>& is_in_row);
/// Known indices in even steps, such as one alone, are a slice.
bool gather_as_view(Lowering& node, size_t axis);
/// For the StridedSlice that drops an axis, of which its definition gives no index map.
bool strided_slice_as_view(Lowering& node);

/// The parts side by side along `axis`.
View joined(SegmentBuilder& steps, std::span<const View> parts, size_t axis);
/// A tensor of `dims` that has `inner` from the indices `before` on, and elsewhere the scalar `fill`.
View surrounded(SegmentBuilder& steps, const View& inner, const Dims& before, const Dims& dims,
                const View& fill);
/// The function that the attribute `activation` of a fused op names, if any.
View add_fused_activation(Lowering& node, const View& x, const std::vector<float>& parameters);

}  // namespace shapewright::exec
