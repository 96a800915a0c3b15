// Stored tensors: checking their size, and bringing them into the layout and type that ONNX's ops take.
#pragma once

#include "shapewright/tensor.h"

namespace shapewright::convert {

/// 0 for a type without whole bytes.
size_t element_size(sw::ElementType element);
/// Throws sw::Error if a dimension is negative, or there are too many or too large ones for any tensor.
size_t element_count(const std::vector<int64_t>& dims);

/// A tensor that owns `bytes`.
sw::Tensor owning(sw::ElementType element, std::vector<int64_t> dims, std::string bytes);
/// Axis `i` of the result is axis `order[i]` of `tensor`, which has that many.
sw::Tensor transposed(const sw::Tensor& tensor, const std::vector<int64_t>& order);

/// The real value is `(stored - zero) * scale`. There is one scale, or one for each index of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zeros = {};
  int64_t axis = 0;
};
sw::Tensor dequantized(const sw::Tensor& tensor, const Quantization& quantization);

}  // namespace shapewright::convert
