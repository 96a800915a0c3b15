#include <algorithm>
#include <array>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/graphdef/graphdef.h"
#include "engine/formats/onnx/wire.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

enum ShapeField { kDim = 2, kUnknownRank = 3, kDimSize = 1 };
enum TensorField {
  kType = 1,
  kShape = 2,
  kContent = 4,
  kFloats = 5,
  kDoubles = 6,
  kComplex = 9,
  kWideComplex = 12
};
/// The lists of varints: for int32 and narrower, int64, bool, the bits of 16-bit floats, uint32 and uint64.
constexpr std::array kIntegerFields{7U, 10U, 11U, 13U, 16U, 17U};

/// The listed values, as the bytes of their elements.
std::string listed_bytes(std::string_view message, size_t width) {
  std::string bytes;
  for (FieldReader field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kFloats || number == kComplex || number == kDoubles || number == kWideComplex) {
      bytes += field.fixed(number == kFloats || number == kComplex ? 4 : 8);
    } else if (std::ranges::count(kIntegerFields, number) > 0) {
      std::vector<int64_t> values;
      field.append_integers(values);
      for (const int64_t& value : values)
        bytes.append(reinterpret_cast<const char*>(&value), std::min<size_t>(width, 8));
    }
  }
  return bytes;
}

}  // namespace

sw::ElementType graphdef_element(int64_t type) {
  using enum sw::ElementType;
  constexpr std::array kTypes{unknown,   float32, float64,    int32,   uint8,   int16,   int8,     unknown,
                              complex64, int64,   boolean,    unknown, unknown, unknown, bfloat16, unknown,
                              unknown,   uint16,  complex128, float16, unknown, unknown, uint32,   uint64};
  return type >= 0 && type < std::ssize(kTypes) ? kTypes[type] : unknown;
}

std::optional<std::vector<int64_t>> read_shape_proto(std::string_view message) {
  std::vector<int64_t> dims;
  for (FieldReader field(message); field.next();) {
    if (field.number() == kUnknownRank && field.integer() != 0) return std::nullopt;
    if (field.number() != kDim) continue;
    dims.push_back(0);
    for (FieldReader part(field.bytes()); part.next();) {
      if (part.number() == kDimSize) dims.back() = part.integer();
    }
  }
  return dims;
}

std::optional<sw::Tensor> read_tensor_proto(std::string_view message, const SourceFile& file) {
  sw::Tensor tensor{.owner = file.owner};
  for (FieldReader field(message); field.next();) {
    if (field.number() == kType) tensor.element = graphdef_element(field.integer());
    if (field.number() == kShape)
      tensor.dims = read_shape_proto(field.bytes()).value_or(std::vector<int64_t>{-1});
    if (field.number() == kContent) tensor.bytes = std::as_bytes(std::span(field.bytes()));
  }
  if (tensor.element == sw::ElementType::unknown) return std::nullopt;
  const size_t width = element_size(tensor.element);
  const size_t size = element_count(tensor.dims) * width;
  if (!tensor.bytes.empty()) {
    if (tensor.bytes.size() == size) return tensor;
    throw sw::Error("its " + std::to_string(tensor.bytes.size()) + " bytes do not fit its shape");
  }
  if (size > kLargestExpansion) throw sw::Error("it is a fill value for more than 2 GiB");
  std::string bytes = listed_bytes(message, width);
  if (bytes.size() % width != 0) throw sw::Error("its values are of another type");
  // The last value repeats, and without any the elements are zeros.
  const size_t listed = bytes.size();
  bytes.resize(size);
  for (size_t at = listed; listed > 0 && at < size; ++at) bytes[at] = bytes[at - width];
  return owning(tensor.element, std::move(tensor.dims), std::move(bytes));
}

}  // namespace shapewright::convert
