#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/api/tensor_bridge.h"
#include "engine/formats/tensor_data.h"
#include "engine/ir/limits.h"

namespace sw {

using namespace detail;

namespace {

constexpr uint8_t kDlpackBool = 6;  // newer than some DLPack headers

template <class Type>
constexpr std::array kPublicTypes{
    Type::unknown, Type::float32, Type::uint8,     Type::int8,       Type::uint16,  Type::int16,
    Type::int32,   Type::int64,   Type::string,    Type::boolean,    Type::float16, Type::float64,
    Type::uint32,  Type::uint64,  Type::complex64, Type::complex128, Type::bfloat16};
static_assert(std::ranges::equal(kPublicTypes<ElementType>, kPublicTypes<ir::ElementType>,
                                 [](auto a, auto b) { return static_cast<int>(a) == static_cast<int>(b); }),
              "tensor_bridge.h casts between the two");

/// DLPack's code for each type that it has. The number of bits tells the rest.
constexpr std::array<std::pair<ElementType, uint8_t>, 15> kDlpackCodes{{
    {ElementType::float16, kDLFloat},
    {ElementType::float32, kDLFloat},
    {ElementType::float64, kDLFloat},
    {ElementType::bfloat16, kDLBfloat},
    {ElementType::int8, kDLInt},
    {ElementType::int16, kDLInt},
    {ElementType::int32, kDLInt},
    {ElementType::int64, kDLInt},
    {ElementType::uint8, kDLUInt},
    {ElementType::uint16, kDLUInt},
    {ElementType::uint32, kDLUInt},
    {ElementType::uint64, kDLUInt},
    {ElementType::complex64, kDLComplex},
    {ElementType::complex128, kDLComplex},
    {ElementType::boolean, kDlpackBool},
}};

ElementType element_of(DLDataType type) {
  for (const auto& [element, code] : kDlpackCodes) {
    if (code == type.code && bit_width(to_engine(element)) == type.bits && type.lanes == 1) return element;
  }
  throw Error(fmt::format("DLPack's type with code {}, {} bits and {} lanes is not supported", type.code,
                          type.bits, type.lanes));
}

bool is_packed(const DLTensor& tensor) {
  int64_t stride = 1;
  for (int axis = tensor.ndim; tensor.strides && axis-- > 0; stride *= tensor.shape[axis]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
  }
  return true;
}

/// Appends the elements under `axis`, in row-major order.
void pack(const DLTensor& tensor, int axis, const std::byte* from, std::vector<std::byte>& packed) {
  const int64_t width = tensor.dtype.bits / 8;
  if (axis == tensor.ndim) {
    packed.insert(packed.end(), from, from + width);
    return;
  }
  for (int64_t index = 0; index < tensor.shape[axis]; ++index)
    pack(tensor, axis + 1, from + index * tensor.strides[axis] * width, packed);
}

template <class Number>
std::vector<Number> read_all(const ir::Tensor& tensor, Number (ir::Tensor::*read)(int64_t) const) {
  std::vector<Number> values(static_cast<size_t>(tensor.size()));
  for (int64_t index = 0; Number & value : values) value = (tensor.*read)(index++);
  return values;
}

}  // namespace

ir::Tensor detail::to_stored(Tensor tensor) try {
  if (tensor.device != Device::cpu) throw Error("the tensor must be on the CPU");
  ir::Tensor stored = to_engine(std::move(tensor));
  ir::check_data(stored);
  return stored;
} catch (...) {
  rethrow_as_public();
}

std::string to_string(ElementType element) { return ir::to_string(to_engine(element)); }

ElementType element_type(std::string_view name) {
  const auto element = ir::parse_element_type(name);
  if (!element) throw Error(fmt::format("'{}' is not an element type", ir::printable(name)));
  return to_public(*element);
}

Tensor Tensor::copy(ElementType element, std::vector<int64_t> dims, std::span<const std::byte> data) {
  const ir::Tensor borrowed = to_stored({element, std::move(dims), data});
  return to_public(ir::make_tensor(borrowed.element, borrowed.dims, data));
}

Tensor Tensor::of_integers(std::vector<int64_t> dims, const std::vector<int64_t>& values) {
  return copy(ElementType::int64, std::move(dims), std::as_bytes(std::span(values)));
}

Tensor Tensor::of_floats(std::vector<int64_t> dims, const std::vector<float>& values) {
  return copy(ElementType::float32, std::move(dims), std::as_bytes(std::span(values)));
}

Tensor Tensor::from_dlpack(const DLManagedTensor& tensor) try {
  const DLTensor& given = tensor.dl_tensor;
  if (given.ndim < 0 || static_cast<size_t>(given.ndim) > ir::kLargestRank ||
      (given.ndim > 0 && !given.shape))
    throw Error("the tensor has no valid shape");
  const DLDeviceType place = given.device.device_type;
  const bool is_on_host = place == kDLCPU || place == kDLCUDAHost;
  if (!is_on_host && place != kDLCUDA && place != kDLCUDAManaged)
    throw Error(fmt::format("DLPack's device type {} is not supported", static_cast<int>(place)));
  Tensor result{element_of(given.dtype), {given.shape, given.shape + given.ndim}};
  const size_t size = ir::data_size(to_engine(result));
  result.device = is_on_host ? Device::cpu : Device::cuda;
  result.device_index = is_on_host ? 0 : given.device.device_id;
  if (size == 0) return result;
  if (!given.data) throw Error("the tensor's data is a null pointer");
  result.bytes = {static_cast<const std::byte*>(given.data) + given.byte_offset, size};
  if (is_packed(given)) return result;
  if (!is_on_host) throw Error("a tensor on a device must be packed");
  auto packed = std::make_shared<std::vector<std::byte>>();
  packed->reserve(size);
  pack(given, 0, result.bytes.data(), *packed);
  result.bytes = *packed;
  result.owner = std::move(packed);
  return result;
} catch (...) {
  rethrow_as_public();
}

DLManagedTensor* Tensor::to_dlpack() const {
  const auto* code = std::ranges::find(kDlpackCodes, element, &std::pair<ElementType, uint8_t>::first);
  if (code == kDlpackCodes.end()) throw Error("DLPack has no type for " + to_string(element));
  struct Export {
    Tensor tensor;
    DLManagedTensor managed;
  };
  auto* shared = new Export;
  shared->tensor = *this;
  shared->managed = {{const_cast<std::byte*>(bytes.data()),
                      {static_cast<DLDeviceType>(device), device_index},
                      static_cast<int>(dims.size()),
                      {code->second, static_cast<uint8_t>(bit_width(to_engine(element))), 1},
                      shared->tensor.dims.data(),
                      nullptr,
                      0},
                     shared,
                     [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return &shared->managed;
}

std::vector<int64_t> Tensor::integers() const {
  const ir::Tensor tensor = to_stored(*this);
  if (!is_readable(tensor.element) || is_float(tensor.element))
    throw Error("cannot read " + to_string(element) + " as integers");
  return read_all(tensor, &ir::Tensor::integer);
}

std::vector<double> Tensor::reals() const {
  const ir::Tensor tensor = to_stored(*this);
  if (!is_readable(tensor.element)) throw Error("cannot read " + to_string(element) + " as real numbers");
  return read_all(tensor, &ir::Tensor::real);
}

}  // namespace sw
