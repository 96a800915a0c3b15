#include "engine/formats/tensorflow/weights.h"

#include <cstring>

#include "engine/formats/tensor_data.h"
#include "engine/ir/limits.h"
#include "engine/ir/small_float.h"

namespace shapewright::convert {

size_t element_bits(sw::ElementType element) {
  return static_cast<size_t>(bit_width(static_cast<ElementType>(element)));
}

size_t element_size(sw::ElementType element) { return element_bits(element) / 8; }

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
  if (element_bits(tensor.element) % 8 != 0) return transposed(widened(tensor), order);
  const size_t width = element_size(tensor.element);
  std::vector<int64_t> dims;
  std::vector<size_t> strides;
  for (const int64_t axis : order) {
    dims.push_back(tensor.dims[axis]);
    strides.push_back(width * element_count({tensor.dims.begin() + axis + 1, tensor.dims.end()}));
  }
  return owning(tensor.element, dims, in_row_major_order(tensor.bytes, width, dims, strides));
}

sw::Tensor of_type(sw::ElementType element, std::vector<int64_t> dims, const std::vector<int64_t>& values) {
  const size_t bits = element_bits(element);
  std::string bytes((values.size() * bits + 7) / 8, 0);
  for (size_t index = 0; index < values.size(); ++index) {
    char& first = bytes[index * bits / 8];
    if (bits >= 8) {
      std::memcpy(&first, &values[index], bits / 8);
    } else {
      first = static_cast<char>(first | (values[index] & ((1 << bits) - 1)) << (index * bits % 8));
    }
  }
  return owning(element, std::move(dims), std::move(bytes));
}

sw::Tensor widened(const sw::Tensor& tensor) {
  const size_t bits = element_bits(tensor.element);
  if (bits == 0 || bits >= 8) return tensor;
  const int sign = tensor.element == kUint4 ? 0 : 1 << (bits - 1);
  std::string bytes(element_count(tensor.dims), 0);
  for (size_t index = 0; index < bytes.size(); ++index) {
    const int field = std::to_integer<int>(tensor.bytes[index * bits / 8]) >> (index * bits % 8);
    bytes[index] = static_cast<char>(((field & ((1 << bits) - 1)) ^ sign) - sign);
  }
  return owning(sign == 0 ? sw::ElementType::uint8 : sw::ElementType::int8, tensor.dims, std::move(bytes));
}

sw::Tensor as_floats(const sw::Tensor& tensor) {
  if (tensor.element != sw::ElementType::float16) {
    const std::vector<double> values = tensor.reals();
    return sw::Tensor::of_floats(tensor.dims, {values.begin(), values.end()});
  }
  // Most weights of many models come this way, and a table is several times as fast as decoding each.
  static const std::vector<float> kHalves = [] {
    std::vector<float> values(1 << 16);
    for (uint32_t code = 0; code < values.size(); ++code)
      values[code] = static_cast<float>(decode_small_float(ElementType::float16, code));
    return values;
  }();
  const size_t count = element_count(tensor.dims);
  const auto values = std::make_shared_for_overwrite<float[]>(count);
  for (size_t index = 0; index < count; ++index) {
    uint16_t code = 0;
    std::memcpy(&code, &tensor.bytes[index * sizeof code], sizeof code);
    values[static_cast<std::ptrdiff_t>(index)] = kHalves[code];
  }
  return {sw::ElementType::float32, tensor.dims, std::as_bytes(std::span(values.get(), count)), values};
}

}  // namespace shapewright::convert
