#include "engine/formats/onnx/onnx_tensor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/tensor_data.h"
#include "engine/ir/absent_data.h"
#include "engine/ir/packed_bits.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

using namespace onnx;

/// The fields that say where a tensor's data is. They can be read only once its type is known.
struct StoredData {
  std::string_view raw;
  const MappedFile* holder;  // of `raw`
  std::vector<FieldReader> typed;
  std::vector<FieldReader> external_entries;
  bool may_be_absent = false;
};

/// The field that holds elements of this type when `raw_data` does not.
uint32_t typed_field(ElementType element) {
  switch (element) {
    case ElementType::float32:
    case ElementType::complex64: return TensorProto::float_data;
    case ElementType::float64:
    case ElementType::complex128: return TensorProto::double_data;
    case ElementType::int64: return TensorProto::int64_data;
    case ElementType::uint32:
    case ElementType::uint64: return TensorProto::uint64_data;
    case ElementType::string: return TensorProto::string_data;
    default: return TensorProto::int32_data;
  }
}

void borrow_data(Tensor& tensor, std::string_view bytes, const MappedFile& file) {
  tensor.bytes = std::as_bytes(std::span(bytes));
  tensor.owner = file.owner;
}

/// Elements of 2 and 4 bits come packed, a byte to an integer. All others come one to an integer.
std::string bytes_of(const std::vector<int64_t>& values, int bits) {
  if (bits == 6) {
    std::string bytes((values.size() * 6 + 7) / 8, '\0');
    for (size_t index = 0; index < values.size(); ++index) {
      append_packed(reinterpret_cast<std::byte*>(bytes.data()), bits, index, values[index]);
    }
    return bytes;
  }
  const auto width = static_cast<size_t>(std::max(bits / 8, 1));
  std::string bytes(values.size() * width, '\0');
  for (size_t index = 0; index < values.size(); ++index)
    std::memcpy(&bytes[index * width], &values[index], width);
  return bytes;
}

void read_typed_data(Tensor& tensor, std::vector<FieldReader>& parts, const MappedFile& file) {
  const uint32_t number = typed_field(tensor.element);
  std::erase_if(parts, [&](const FieldReader& part) { return part.number() != number; });
  if (number == TensorProto::string_data) {
    for (const FieldReader& part : parts) tensor.strings.emplace_back(part.bytes());
    return;
  }
  std::string bytes;
  if (number == TensorProto::float_data || number == TensorProto::double_data) {
    const size_t width = number == TensorProto::float_data ? sizeof(float) : sizeof(double);
    if (parts.size() == 1) return borrow_data(tensor, parts[0].fixed(width), file);
    for (const FieldReader& part : parts) bytes += part.fixed(width);
  } else {
    std::vector<int64_t> values;
    for (const FieldReader& part : parts) part.append_integers(values);
    bytes = bytes_of(values, bit_width(tensor.element));
  }
  adopt_data(tensor, std::move(bytes));
}

uint64_t parse_count(std::string_view key, std::string_view text) {
  if (const auto count = as_number<uint64_t>(text)) return *count;
  throw Error(fmt::format("the {} of its external data, '{}', is no number of bytes", key, printable(text)));
}

void read_external_data(Tensor& tensor, const StoredData& stored, DataReader& reader) {
  DataRange range;
  for (const FieldReader& entry : stored.external_entries) {
    const auto [key, value] = read_entry(entry.bytes());
    if (key == "location") range.location = value;
    if (key == "offset" && !value.empty()) range.offset = parse_count(key, value);
    if (key == "length" && !value.empty()) range.length = parse_count(key, value);
  }
  if (range.length.value_or(0) == 0 && bit_width(tensor.element) > 0) range.length = data_size(tensor);
  const MappedFile data = reader.read(range, stored.may_be_absent && data_size(tensor) > 0);
  borrow_data(tensor, data.bytes, data);
  if (!is_absent(tensor)) return;
  for (const FieldReader& entry : stored.external_entries) tensor.unparsed += entry.whole();
}

void read_data(Tensor& tensor, StoredData& stored, TensorSource& source) {
  const bool is_string = tensor.element == ElementType::string;
  if (tensor.external && !is_string) {
    read_external_data(tensor, stored, source.external);
  } else if (!stored.raw.empty() && !is_string) {
    borrow_data(tensor, stored.raw, *stored.holder);
  } else if (bit_width(tensor.element) > 0 || is_string) {
    read_typed_data(tensor, stored.typed, source.model_file);
  } else {
    for (const FieldReader& part : stored.typed) tensor.unparsed += part.whole();
  }
  if (!is_absent(tensor)) check_data(tensor);
}

}  // namespace

Tensor read_tensor(std::string_view message, TensorSource& source, std::string* name, bool may_be_absent,
                   const MappedFile* raw_data) {
  Tensor tensor;
  StoredData stored;
  stored.may_be_absent = may_be_absent;
  stored.holder = raw_data ? raw_data : &source.model_file;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case TensorProto::dims: field.append_integers(tensor.dims); break;
      case TensorProto::data_type: tensor.element = static_cast<ElementType>(field.integer()); break;
      case TensorProto::raw_data: stored.raw = field.bytes(); break;
      case TensorProto::float_data:
      case TensorProto::int32_data:
      case TensorProto::string_data:
      case TensorProto::int64_data:
      case TensorProto::double_data:
      case TensorProto::uint64_data: stored.typed.push_back(field); break;
      case TensorProto::external_data: stored.external_entries.push_back(field); break;
      case TensorProto::data_location: tensor.external = field.integer() == kExternalLocation; break;
      case TensorProto::name:
        if (name) *name = field.bytes();
        if (!name && !field.bytes().empty()) tensor.unparsed += field.whole();
        break;
      default: tensor.unparsed += field.whole();
    }
  }
  if (raw_data) stored.raw = raw_data->bytes;
  read_data(tensor, stored, source);
  return tensor;
}

SparseTensor read_sparse_tensor(std::string_view message, TensorSource& source, std::string* name) {
  SparseTensor sparse;
  std::vector<int64_t> dims;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case SparseTensorProto::values: sparse.values = read_tensor(field.bytes(), source, name); break;
      case SparseTensorProto::indices: sparse.indices = read_tensor(field.bytes(), source); break;
      case SparseTensorProto::dims: field.append_integers(dims); break;
      default: sparse.unparsed += field.whole();
    }
  }
  if (sparse.indices.element == ElementType::unknown) {
    sparse.indices = make_tensor(ElementType::int64, {0}, {});
  }
  make_dense(sparse, std::move(dims));
  return sparse;
}

void write_tensor(MessageWriter& out, const Tensor& tensor, std::string_view name, DataWriter* external) {
  for (const int64_t dim : tensor.dims) out.integer(TensorProto::dims, dim);
  out.integer(TensorProto::data_type, static_cast<int32_t>(tensor.element));
  for (const std::string& element : tensor.strings) out.bytes(TensorProto::string_data, element);
  // A tensor that was an attribute may have a name among these. The later of two names counts.
  out.fields(tensor.unparsed);
  out.bytes_unless_empty(TensorProto::name, name);
  if (is_absent(tensor)) return out.integer(TensorProto::data_location, kExternalLocation);
  const std::string_view bytes = as_chars(tensor.bytes);
  if (const std::optional<DataRange> range =
          external ? external->place(bytes, tensor.external) : std::nullopt) {
    write_entry(out, TensorProto::external_data, "location", range->location);
    write_entry(out, TensorProto::external_data, "offset", std::to_string(range->offset));
    write_entry(out, TensorProto::external_data, "length", std::to_string(bytes.size()));
    out.integer(TensorProto::data_location, kExternalLocation);
  } else if (!bytes.empty() || bit_width(tensor.element) > 0) {
    out.borrowed_bytes(TensorProto::raw_data, bytes);
  }
}

void write_sparse_tensor(MessageWriter& out, const SparseTensor& sparse, std::string_view name) {
  out.message(SparseTensorProto::values, [&] { write_tensor(out, sparse.values, name, nullptr); });
  out.message(SparseTensorProto::indices, [&] { write_tensor(out, sparse.indices, "", nullptr); });
  for (const int64_t dim : sparse.dense->dims) out.integer(SparseTensorProto::dims, dim);
  out.fields(sparse.unparsed);
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (FieldReader field(message); field.next();) {
    if (field.number() == StringEntry::key) entry.first = field.bytes();
    if (field.number() == StringEntry::value) entry.second = field.bytes();
  }
  return entry;
}

void write_entry(MessageWriter& out, uint32_t number, std::string_view key, std::string_view value) {
  out.message(number, [&] {
    out.bytes(StringEntry::key, key);
    out.bytes(StringEntry::value, value);
  });
}

}  // namespace shapewright
