// What both readers check of a stored tensor, and the expansion of a sparse one.
#pragma once

#include "engine/ir/tensor.h"

namespace shapewright {

/// `float32[2, 3]`
std::string type_text(const Tensor& tensor);

/// The bytes that the element type and the dimensions call for. Throws Error for impossible dimensions.
size_t data_size(const Tensor& tensor);

/// Throws Error unless the tensor has just the data that its type calls for.
void check_data(const Tensor& tensor);

/// Makes `bytes` the tensor's data.
void adopt_data(Tensor& tensor, std::string bytes);

/// The elements of `width` bytes that lie in `bytes` with these strides, in bytes too, in row-major order.
std::string in_row_major_order(std::span<const std::byte> bytes, size_t width, std::span<const int64_t> dims,
                               std::span<const size_t> strides);

/// Gives the tensor zeros as its data, and returns them. Throws Error past kLargestExpansion.
std::span<std::byte> expand_data(Tensor& tensor);

/// Sets `sparse.dense`. Throws Error if the values and indices do not fit `dims`.
void make_dense(SparseTensor& sparse, std::vector<int64_t> dims);

}  // namespace shapewright
