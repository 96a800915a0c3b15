// Products and convolutions of 8-bit integers.
#pragma once

#include "engine/ops/spatial/sliding_window.h"
#include "engine/runtime/cpu/quantized/scales.h"

namespace shapewright::exec {

/// An operand of weights, with one scale and zero point or one of each for every column or filter.
struct QuantizedWeights {
  Binding* integers;
  Binding* scale;  // may be null
  Binding* zero;   // likewise
};

/// In float32.
View add_quantized_product(Lowering& node, const Quantized& a, const QuantizedWeights& b);

// For a float op both of whose operands are made by `DequantizeLinear`: the result, computed from their
// integers. Nothing if they are not, or if their scales vary along the sums.
std::optional<View> multiply_dequantized(Lowering& node, bool transposes_a, bool transposes_b);
/// With the bias.
std::optional<View> convolve_dequantized(Lowering& node, const WindowAxes& axes);

}  // namespace shapewright::exec
