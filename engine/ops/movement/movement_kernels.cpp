// Ops that are one strided copy.
#include <algorithm>

#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/movement/slice_dialects.h"

namespace shapewright::eval {
namespace {

Body copy_input(Operands& operands) { return strided_copy(operands, 0, 0, {operands.count(0)}, {1}); }

/// Axes that are added or dropped have length 1, so the windows alone give the order of the elements.
Body strided_slice(Operands& operands) {
  const auto cuts = strided_slice_cuts(operands.op);
  if (!cuts) throw Undetermined{"its bounds are not known"};
  Dims dims = operands.dims(0);
  Dims strides = strides_of(dims);
  int64_t offset = 0;
  for (const auto& [axis, window] : cuts->windows) {
    dims[axis] = window.count.offset();
    offset += window.start.offset() * strides[axis];
    strides[axis] *= dims[axis] > 1 ? window.step.offset() : 1;
  }
  return strided_copy(operands, 0, 0, dims, strides, offset);
}

/// Each axis is read as two: the repeats, which do not move, and the axis itself.
Body tile(Operands& operands) {
  const Dims source = operands.dims(0);
  const Dims source_strides = strides_of(source);
  Dims dims;
  Dims strides;
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    dims.insert(dims.end(), {extent / source[axis], source[axis]});
    strides.insert(strides.end(), {0, source_strides[axis++]});
  }
  return strided_copy(operands, 0, 0, dims, strides);
}

/// Reads the input as a tensor of `view`, with its axes in this order.
Body permuted(Operands& operands, const Dims& view, std::initializer_list<size_t> order) {
  const Dims view_strides = strides_of(view);
  Dims dims;
  Dims strides;
  for (const size_t axis : order) {
    dims.push_back(view[axis]);
    strides.push_back(view_strides[axis]);
  }
  return strided_copy(operands, 0, 0, dims, strides);
}

Body depth_to_space(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t block = operands.op.int_attribute("blocksize");
  const int64_t channels = operands.output_dims()[1];
  if (operands.choice("mode", {"DCR", "CRD"}) == 0)
    return permuted(operands, {dims[0], block, block, channels, dims[2], dims[3]}, {0, 3, 4, 1, 5, 2});
  return permuted(operands, {dims[0], channels, block, block, dims[2], dims[3]}, {0, 1, 4, 2, 5, 3});
}

Body space_to_depth(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t block = operands.op.int_attribute("blocksize");
  const Dims view{dims[0], dims[1], dims[2] / block, block, dims[3] / block, block};
  if (operands.choice("mode", {"DCR", "CRD"}) == 0) return permuted(operands, view, {0, 3, 5, 1, 2, 4});
  return permuted(operands, view, {0, 1, 3, 5, 2, 4});
}

/// Before opset 12, ONNX Runtime's mask is all zeros.
Body dropout(Operands& operands) {
  const Body mask = [count = operands.count(0), kept = operands.op.opset() >= 12,
                     ratio = operands.optional_input<double>(1, 1),
                     training = operands.optional_input<Flag>(2, 1),
                     output = operands.output<Flag>(1)](const Buffers& buffers) {
    if (training && *training(buffers) != 0 && (!ratio || *ratio(buffers) != 0))
      throw CannotRun{"it has no kernel for dropping at random"};
    if (output) std::fill_n(output(buffers), count, kept ? 1 : 0);
  };
  return operands.op.has_output(0) ? in_turn({mask, copy_input(operands)}) : mask;
}

}  // namespace

void add_movement_kernels(KernelTable& kernels) {
  for (const char* op :
       {"Expand", "Flatten", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}) {
    kernels.add(op, move_elements, Accepts::fixed_width);
  }
  kernels.add(kStaticSlice, move_elements, Accepts::fixed_width, kOwnDomain);
  kernels.add(kSizedSlice, move_elements, Accepts::fixed_width, kOwnDomain);
  kernels.add(kStridedSlice, strided_slice, Accepts::fixed_width, kOwnDomain);
  kernels.add("OptionalGetElement", copy_input, Accepts::fixed_width);
  kernels.add("Tile", tile, Accepts::fixed_width);
  kernels.add("DepthToSpace", depth_to_space, Accepts::fixed_width);
  kernels.add("SpaceToDepth", space_to_depth, Accepts::fixed_width);
  kernels.add("Dropout", dropout);
}

}  // namespace shapewright::eval
