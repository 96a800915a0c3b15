// What tuned kernels do with their operands and results.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

inline float* floats(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }

/// A float of 16 or 32 bits.
inline bool is_narrow_float(ElementType element) {
  return element == ElementType::float32 || element == ElementType::float16 ||
         element == ElementType::bfloat16;
}

View zero_of(SegmentBuilder& steps, ElementType element);
/// The arrangement that changes nothing.
inline View as_stored(SegmentBuilder& /*steps*/, const View& view) { return view; }

/// `view` reshaped. CannotRun unless it has as many elements.
View sized(SegmentBuilder& steps, const View& view, const Dims& dims);
View sized_input(Lowering& node, size_t index, const Dims& dims);
std::optional<View> optional_input(Lowering& node, size_t index, const Dims& dims);
/// One number in all, or one for each index of that axis of `dims`, shaped to broadcast. CannotRun otherwise.
View along_axis(SegmentBuilder& steps, const View& numbers, const Dims& dims, size_t axis);

/// Makes `view` the output, in its type and shape, if the node has it. Returns true.
bool set_result(Lowering& node, const View& view, size_t index = 0);

/// CannotRun if the node has one of these inputs, or one of these attributes other than 0.
void refuse_inputs(const Lowering& node, std::initializer_list<size_t> indices);
void refuse_attributes(const Lowering& node, std::initializer_list<const char*> names);

}  // namespace shapewright::exec
