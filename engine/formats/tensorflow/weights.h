// Stored tensors: checking their size, and bringing them into the layout and type that ONNX's ops take.
#pragma once

#include "shapewright/tensor.h"

namespace shapewright::convert {

inline constexpr auto kUint4 = static_cast<sw::ElementType>(21);
inline constexpr auto kInt4 = static_cast<sw::ElementType>(22);
inline constexpr auto kInt2 = static_cast<sw::ElementType>(26);

size_t element_bits(sw::ElementType element);
/// 0 for a type without whole bytes.
size_t element_size(sw::ElementType element);
/// Throws sw::Error if a dimension is negative, or there are too many or too large ones for any tensor.
size_t element_count(const std::vector<int64_t>& dims);

/// A tensor that owns `bytes`.
sw::Tensor owning(sw::ElementType element, std::vector<int64_t> dims, std::string bytes);
/// Axis `i` of the result is axis `order[i]` of `tensor`, which has that many.
sw::Tensor transposed(const sw::Tensor& tensor, const std::vector<int64_t>& order);

/// A tensor of an integer type, with the low bits of each value.
sw::Tensor of_type(sw::ElementType element, std::vector<int64_t> dims, const std::vector<int64_t>& values);
/// Integers of less than a byte as bytes. Any other tensor is given back.
sw::Tensor widened(const sw::Tensor& tensor);
sw::Tensor as_floats(const sw::Tensor& tensor);

}  // namespace shapewright::convert
