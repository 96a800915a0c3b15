#include "engine/formats/numpy/numpy_array.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "engine/formats/onnx/wire.h"
#include "engine/formats/tensor_data.h"
#include "engine/ir/error.h"
#include "engine/ir/packed_bits.h"

namespace shapewright {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

using Dtype = std::pair<std::string_view, ElementType>;
constexpr std::array<Dtype, 14> kDtypes{{
    {"b1", ElementType::boolean},
    {"i1", ElementType::int8},
    {"i2", ElementType::int16},
    {"i4", ElementType::int32},
    {"i8", ElementType::int64},
    {"u1", ElementType::uint8},
    {"u2", ElementType::uint16},
    {"u4", ElementType::uint32},
    {"u8", ElementType::uint64},
    {"f2", ElementType::float16},
    {"f4", ElementType::float32},
    {"f8", ElementType::float64},
    {"c8", ElementType::complex64},
    {"c16", ElementType::complex128},
}};

struct Header {
  ElementType element = ElementType::unknown;
  size_t width = 0;
  bool is_big_endian = false;
  bool is_fortran = false;
  std::vector<int64_t> dims;
};

std::string_view after_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

/// The text of the header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw Error(fmt::format("its header has no '{}'", key));
  return after_spaces(header.substr(colon + 1));
}

void read_dtype(std::string_view text, Header& header) {
  if (!text.starts_with('\'') && !text.starts_with('"'))
    throw Error("arrays with named fields are not supported");
  const std::string_view dtype = text.substr(1, text.find(text[0], 1) - 1);
  const std::string_view code = dtype.substr(std::min(dtype.find_first_not_of("<>|="), dtype.size()));
  header.is_big_endian = dtype.starts_with('>');
  if (const auto* found = std::ranges::find(kDtypes, code, &Dtype::first); found != kDtypes.end()) {
    header.element = found->second;
    header.width = static_cast<size_t>(bit_width(header.element) / 8);
  } else if (code == "V1" || code == "V2" || code == "f1") {
    header.width = code == "V2" ? 2 : 1;
  } else {
    throw Error(fmt::format("its dtype '{}' is not a number or a bool", printable(dtype.substr(0, 20))));
  }
}

std::vector<int64_t> read_dims(std::string_view text) {
  std::vector<int64_t> dims;
  bool is_valid = text.starts_with('(');
  while (is_valid && !(text = after_spaces(text.substr(1))).starts_with(')')) {
    int64_t dim = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), dim).ptr;
    text = after_spaces(text.substr(static_cast<size_t>(end - text.data())));
    dims.push_back(dim);
    if (dim >= 0 && text.starts_with(')')) break;
    is_valid = dim >= 0 && text.starts_with(',');
  }
  if (!is_valid) throw Error("the shape in its header is not a tuple of sizes");
  return dims;
}

/// Leaves the elements in `bytes`.
Header read_header(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) throw Error("it is not a .npy array");
  const int version = static_cast<uint8_t>(bytes[6]);
  if (version < 1 || version > 3) throw Error(fmt::format("version {} of .npy is not supported", version));
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, start - 8);
  if (length > bytes.size() - start) throw Error("it ends within its header");
  const std::string_view text = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  Header header;
  read_dtype(value_of(text, "descr"), header);
  header.is_fortran = value_of(text, "fortran_order").starts_with("True");
  header.dims = read_dims(value_of(text, "shape"));
  return header;
}

}  // namespace

Tensor decode_npy(const MappedFile& file) {
  std::string_view data = file.bytes;
  const Header header = read_header(data);
  size_t size = header.width;
  std::vector<size_t> strides;  // if the first axis is the fastest
  for (const int64_t dim : header.dims) {
    strides.push_back(size);
    if (__builtin_mul_overflow(size, dim, &size)) throw Error("its shape is too large for any file");
  }
  if (data.size() < size)
    throw Error(fmt::format("it has {} bytes of data, but its shape needs {}", data.size(), size));
  Tensor tensor{header.element, header.dims, std::as_bytes(std::span(data.data(), size)), file.owner, {}, {}};
  if (header.is_fortran)
    adopt_data(tensor, in_row_major_order(tensor.bytes, header.width, header.dims, strides));
  if (header.is_big_endian) {
    const bool is_complex =
        header.element == ElementType::complex64 || header.element == ElementType::complex128;
    const size_t part = header.width / (is_complex ? 2 : 1);
    std::string bytes(as_chars(tensor.bytes));
    for (size_t at = 0; at < size; at += part) std::ranges::reverse(std::span(bytes).subspan(at, part));
    adopt_data(tensor, std::move(bytes));
  }
  return tensor;
}

EncodedArray encode_npy(const Tensor& tensor) {
  const int bits = bit_width(tensor.element);
  if (bits == 0) throw Error(fmt::format("an array of {} cannot be saved", to_string(tensor.element)));
  const auto* found = std::ranges::find(kDtypes, tensor.element, &Dtype::second);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': (",
                                 found == kDtypes.end() || bits == 8 ? '|' : '<',
                                 found != kDtypes.end() ? found->first
                                 : bits == 16           ? "V2"
                                                        : "V1");
  for (const int64_t dim : tensor.dims) text += fmt::format("{}, ", dim);
  text += ")}";
  // The elements start at a multiple of 64 bytes.
  const size_t start = text.size() < 65000 ? 10 : 12;
  text.append(63 - (start + text.size()) % 64, ' ').push_back('\n');
  EncodedArray array{std::string(kMagic) + (start == 10 ? '\1' : '\2') + '\0', tensor};
  for (size_t length = text.size(); array.header.size() < start; length >>= 8)
    array.header.push_back(static_cast<char>(length & 255));
  array.header += text;
  if (bits < 8) {
    std::string spread(static_cast<size_t>(tensor.size()), '\0');
    for (size_t index = 0; index < spread.size(); ++index)
      spread[index] = static_cast<char>(load_packed(tensor.bytes.data(), bits, index));
    adopt_data(array.elements, std::move(spread));
  }
  return array;
}

std::optional<Tensor> with_element(Tensor raw, ElementType element) {
  const int bits = bit_width(element);
  const auto count = static_cast<size_t>(raw.size());
  if (bits == 0 || std::ranges::count(kDtypes, element, &Dtype::second) > 0 ||
      raw.bytes.size() != count * ((bits + 7) / 8)) {
    return std::nullopt;
  }
  raw.element = element;
  if (bits < 8) {
    std::string packed((count * bits + 7) / 8, '\0');
    for (size_t index = 0; index < count; ++index)
      append_packed(reinterpret_cast<std::byte*>(packed.data()), bits, index,
                    std::to_integer<uint64_t>(raw.bytes[index]));
    adopt_data(raw, std::move(packed));
  }
  return raw;
}

}  // namespace shapewright
