// Tensors of integers that stand for reals, and the ways between the two.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

/// Stands for `(integers - zero) * scale`. The scale and the zero point broadcast to the integers.
struct Quantized {
  View integers;
  View scale;
  View zero;
};

inline bool is_byte(ElementType element) {
  return element == ElementType::uint8 || element == ElementType::int8;
}

/// The node's input with the single scale and zero point that follow it. The latter may be left out.
Quantized quantized_input(Lowering& node, size_t index);
View add_dequantization(SegmentBuilder& steps, const Quantized& tensor);
/// Into uint8 or int8.
View add_quantization(SegmentBuilder& steps, const View& reals, const View& scale, const View& zero,
                      ElementType element);
/// Makes `reals` output 0, by the single scale at that input and the zero point that follows it. Returns
/// true.
bool set_quantized_result(Lowering& node, const View& reals, size_t scale_input);

/// As `DynamicQuantizeLinear`.
Quantized add_dynamic_quantization(SegmentBuilder& steps, const View& reals);
/// Rounds the numbers to what that op would make them stand for.
void round_to_own_scale(std::span<float> numbers);

}  // namespace shapewright::exec
