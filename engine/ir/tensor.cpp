#include "engine/ir/tensor.h"

#include <bit>
#include <cstring>

#include "engine/ir/small_float.h"

namespace shapewright {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used in place, as ONNX stores them");

template <class T>
T load(const Tensor& tensor, int64_t index) {
  T value;
  std::memcpy(&value, tensor.bytes.data() + static_cast<size_t>(index) * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

int64_t Tensor::size() const {
  uint64_t count = 1;
  for (const int64_t dim : dims) count *= static_cast<uint64_t>(dim);
  return static_cast<int64_t>(count);
}

int64_t Tensor::integer(int64_t index) const {
  switch (element) {
    case ElementType::boolean: return load<uint8_t>(*this, index) != 0 ? 1 : 0;
    case ElementType::uint8: return load<uint8_t>(*this, index);
    case ElementType::int8: return load<int8_t>(*this, index);
    case ElementType::uint16: return load<uint16_t>(*this, index);
    case ElementType::int16: return load<int16_t>(*this, index);
    case ElementType::uint32: return load<uint32_t>(*this, index);
    case ElementType::int32: return load<int32_t>(*this, index);
    default: return load<int64_t>(*this, index);
  }
}

double Tensor::real(int64_t index) const {
  switch (element) {
    case ElementType::float16:
    case ElementType::bfloat16: return decode_small_float(element, load<uint16_t>(*this, index));
    case ElementType::float32: return load<float>(*this, index);
    case ElementType::float64: return load<double>(*this, index);
    case ElementType::uint64: return static_cast<double>(load<uint64_t>(*this, index));
    default: return static_cast<double>(integer(index));
  }
}

bool is_readable(ElementType type) {
  return type == ElementType::boolean || (is_integer(type) && bit_width(type) >= 8) ||
         (is_float(type) && bit_width(type) >= 16);
}

Tensor make_tensor(ElementType element, std::vector<int64_t> dims, std::span<const std::byte> bytes) {
  auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  Tensor tensor;
  tensor.element = element;
  tensor.dims = std::move(dims);
  tensor.bytes = *copy;
  tensor.owner = std::move(copy);
  return tensor;
}

Tensor make_integer_tensor(ElementType element, std::vector<int64_t> dims, std::span<const int64_t> values) {
  const auto width = static_cast<size_t>(bit_width(element) / 8);
  std::vector<std::byte> bytes(values.size() * width);
  for (size_t index = 0; index < values.size(); ++index)
    std::memcpy(&bytes[index * width], &values[index], width);
  return make_tensor(element, std::move(dims), bytes);
}

}  // namespace shapewright
