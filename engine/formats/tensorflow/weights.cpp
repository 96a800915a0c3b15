#include "engine/formats/tensorflow/weights.h"

#include "engine/formats/tensor_data.h"
#include "engine/ir/limits.h"

namespace shapewright::convert {

size_t element_size(sw::ElementType element) {
  return static_cast<size_t>(bit_width(static_cast<ElementType>(element))) / 8;
}

size_t element_count(const std::vector<int64_t>& dims) {
  constexpr int64_t kLargestCount = int64_t{1} << 48;
  if (dims.size() > kLargestRank)
    throw sw::Error("it has more than " + std::to_string(kLargestRank) + " axes");
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(count, dim, &count) || count > kLargestCount)
      throw sw::Error("no tensor has a dimension of " + std::to_string(dim) + " in this place");
  }
  return static_cast<size_t>(count);
}

sw::Tensor owning(sw::ElementType element, std::vector<int64_t> dims, std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {element, std::move(dims), std::as_bytes(std::span(*owner)), owner};
}

sw::Tensor transposed(const sw::Tensor& tensor, const std::vector<int64_t>& order) {
  const size_t width = element_size(tensor.element);
  std::vector<int64_t> dims;
  std::vector<size_t> strides;
  for (const int64_t axis : order) {
    dims.push_back(tensor.dims[axis]);
    strides.push_back(width * element_count({tensor.dims.begin() + axis + 1, tensor.dims.end()}));
  }
  return owning(tensor.element, dims, in_row_major_order(tensor.bytes, width, dims, strides));
}

sw::Tensor dequantized(const sw::Tensor& tensor, const Quantization& quantization) {
  const auto& [scales, zeros, axis] = quantization;
  size_t run = 1;
  if (scales.size() != 1) {
    if (axis < 0 || axis >= std::ssize(tensor.dims) || tensor.dims[axis] != std::ssize(scales))
      throw sw::Error("its scales do not fit its shape");
    run = element_count({tensor.dims.begin() + axis + 1, tensor.dims.end()});
  }
  if (zeros.size() > 1 && zeros.size() != scales.size())
    throw sw::Error("its zero points do not fit its scales");
  const std::vector<double> stored = tensor.reals();
  std::vector<float> values(stored.size());
  for (size_t index = 0; index < values.size(); ++index) {
    const size_t channel = index / run % scales.size();
    const double zero = zeros.empty() ? 0 : static_cast<double>(zeros[channel % zeros.size()]);
    values[index] = static_cast<float>((stored[index] - zero) * scales[channel]);
  }
  return sw::Tensor::of_floats(tensor.dims, values);
}

}  // namespace shapewright::convert
