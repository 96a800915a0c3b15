#include "engine/formats/tflite/tensors.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <cstring>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tensorflow/weights.h"
#include "engine/formats/tflite/schema.h"
#include "engine/ir/element_type.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// The schema's names are ours in capitals, but for a `_` in some.
void read_type(int64_t number, TfliteTensor& tensor) {
  const bool is_listed = number >= 0 && number < std::ssize(schema::kTensorType);
  const std::string name = is_listed ? std::string(schema::kTensorType[number]) : std::to_string(number);
  std::string ours = boost::to_lower_copy(name, std::locale::classic());
  std::erase(ours, '_');
  tensor.element = static_cast<sw::ElementType>(parse_element_type(ours).value_or(ElementType::unknown));
  tensor.is_resource = name == "RESOURCE";
  if (tensor.element == unknown || name.starts_with("FLOAT8")) tensor.obstacle = "of type " + name;
}

void check_numbers(const Quantization& scheme, sw::ElementType element) {
  if (scheme.zeros.size() != scheme.scales.size()) throw sw::Error("its zero points do not fit its scales");
  if (!std::ranges::all_of(scheme.scales, [](float scale) { return std::isfinite(scale); }))
    throw sw::Error("its scale is not finite");
  const auto [least, greatest] = std::ranges::minmax(scheme.zeros);
  const Integers ends{least, greatest};
  if (widened(of_type(element, {2}, ends)).integers() != ends)
    throw sw::Error("its zero point is out of the range of " + sw::to_string(element));
}

std::optional<Quantization> per_axis(const FlatTable& table, const Integers& shape, sw::ElementType element) {
  using namespace schema::QuantizationParameters;
  Quantization scheme{table.reals(scale), table.int64s(zero_point), table.int32(quantized_dimension)};
  // Old converters wrote a scale of 0 for plain integers.
  if (scheme.scales.empty() || scheme.scales == std::vector<float>{0} || !is_integer(element))
    return std::nullopt;
  if (scheme.zeros.size() <= 1)
    scheme.zeros.resize(scheme.scales.size(), scheme.zeros.empty() ? 0 : scheme.zeros[0]);
  // Some files give a bias the axis of its filter.
  if (scheme.is_per_tensor() || shape.size() == 1) scheme.axis = 0;
  if (!scheme.is_per_tensor() && (scheme.axis < 0 || scheme.axis >= std::ssize(shape) ||
                                  shape[scheme.axis] != std::ssize(scheme.scales)))
    throw sw::Error("its " + std::to_string(scheme.scales.size()) + " scales do not fit its shape");
  check_numbers(scheme, element);
  return scheme;
}

/// The scales and zero points of blocks are tensors themselves. The blocks lie along the last axis.
void read_blocks(const FlatTable& table, const std::vector<TfliteTensor>& tensors, TfliteTensor& tensor) {
  using namespace schema::BlockwiseQuantization;
  const auto stored = [&](int slot) {
    const int64_t index = table.int32(slot);
    const bool is_there = index >= 0 && index < std::ssize(tensors) && tensors[index].data;
    return is_there ? std::optional(widened(*tensors[index].data)) : std::nullopt;
  };
  const auto factors = stored(scales);
  const auto zeros = stored(zero_points);
  if (!tensor.data || !factors || !is_integer(tensor.element) || (!zeros && table.int32(zero_points) != -1) ||
      (zeros && !is_integer(zeros->element)) || !table.int32s(block_shape).value_or(Integers{}).empty()) {
    tensor.obstacle = "quantised in blocks of a kind that is not known";
    return;
  }
  const Integers& dims = tensor.data->dims;
  const std::vector<double> reals = factors->reals();
  const int64_t block = table.int32(block_size);
  if (dims.empty() || block < 1 || dims.back() % block != 0 || reals.empty() ||
      element_count(dims) / block != reals.size())
    throw sw::Error("its blocks do not fit its shape");
  tensor.quantization = {{reals.begin(), reals.end()},
                         zeros ? zeros->integers() : Integers(reals.size()),
                         std::ssize(dims) - 1,
                         block};
  check_numbers(*tensor.quantization, tensor.element);
}

/// Their count, the offset of each and of the end, and then the text.
sw::Tensor strings_in(std::string_view bytes, const Integers& dims) {
  const auto word = [&](size_t index) {
    uint32_t number = 0;
    if (index >= bytes.size() / sizeof number) throw sw::Error("its strings are cut short");
    std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
    return size_t{number};
  };
  sw::Tensor tensor{string, dims};
  if (!bytes.empty() && word(0) != element_count(dims)) throw sw::Error("its strings do not fit its shape");
  for (size_t index = 1; index <= element_count(dims); ++index) {
    if (word(index) > word(index + 1) || word(index + 1) > bytes.size())
      throw sw::Error("its strings are cut short");
    tensor.strings.emplace_back(bytes.substr(word(index), word(index + 1) - word(index)));
  }
  return tensor;
}

/// LiteRT fills a variable with zero bytes, or if it is int8 with its zero point.
sw::Tensor reset_state(const SourceTensor& tensor, const Integers& dims, size_t size) {
  const int64_t filler = tensor.element == int8 && tensor.quantization ? tensor.quantization->zeros[0] : 0;
  return owning(tensor.element, dims, std::string(size, static_cast<char>(filler)));
}

}  // namespace

TensorReader::TensorReader(const SourceFile& file, const FlatTable& model)
    : file_(file), groups_(model.tables(schema::Model::external_buffer_groups)) {
  using namespace schema::Buffer;
  for (const FlatTable& buffer : model.tables(schema::Model::buffers))
    buffers_.push_back(appended(buffer.int64(offset), buffer.int64(size), buffer.bytes(data)));
  for (const FlatTable& buffer : model.tables(schema::Model::external_buffers))
    external_buffers_.emplace(buffer.int32(schema::ExternalBuffer::id), buffer);
}

std::string_view TensorReader::appended(uint64_t offset, uint64_t size, std::string_view within) const {
  if (offset <= 1) return within;  // 1 is the converter's placeholder
  if (offset > file_.bytes.size() || size > file_.bytes.size() - offset)
    throw sw::Error("the file is truncated or damaged: some weights lie past its end");
  return file_.bytes.substr(offset, size);
}

void TensorReader::spend(size_t bytes) {
  expansion_ += bytes;
  if (expansion_ > kLargestExpansion)
    throw sw::Error("the sparse tensors and the state take more than 2 GiB");
}

MappedFile TensorReader::bytes_of(const FlatTable& table, TfliteTensor& tensor) const {
  using namespace schema::ExternalBuffer;
  const int64_t external = table.int32(schema::Tensor::external_buffer);
  if (external == 0) {
    const int64_t buffer = table.int32(schema::Tensor::buffer);
    if (buffer < 0 || (buffer > 0 && buffer >= std::ssize(buffers_))) throw sw::Error("it has no buffer");
    return {buffer == 0 ? std::string_view() : buffers_[buffer], file_.owner};
  }
  const auto found = external_buffers_.find(external);
  if (found == external_buffers_.end()) throw sw::Error("it has no external buffer");
  const FlatTable& buffer = found->second;
  const int64_t file = buffer.int32(group);
  if (file < 0 || file >= std::ssize(groups_)) throw sw::Error("its external buffer has no group");
  if (const std::string layout = buffer.text(packing); !layout.empty() && layout != "unpacked") {
    tensor.obstacle = "of weights packed as " + in_quotes(layout);
    return {};
  }
  return file_.external.read({groups_[file].text(schema::ExternalBufferGroup::name),
                              static_cast<uint64_t>(buffer.int64(offset)), buffer.int64(length)},
                             false);
}

void TensorReader::read_tensor(const FlatTable& table, TfliteTensor& tensor) {
  using namespace schema::Tensor;
  read_type(table.int8(type), tensor);
  const Integers dims = table.int32s(shape).value_or(Integers{});
  const Integers signature = table.int32s(shape_signature).value_or(Integers{});
  if (!dims.empty() || table.int8(has_rank) != 0) tensor.dims = dims;
  if (!signature.empty()) tensor.dims = signature;
  tensor.quantization = per_axis(table.table(quantization), dims, tensor.element);
  tensor.is_variable = table.int8(is_variable) != 0;
  const auto [bytes, owner] = bytes_of(table, tensor);
  // One without elements may be a constant. If a node gives it, that counts instead.
  const bool is_stored = !bytes.empty() || std::ranges::count(dims, 0) > 0 || table.table(sparsity) ||
                         table.int32(external_buffer) != 0;
  if (!tensor.obstacle.empty() || (!is_stored && !tensor.is_variable)) return;
  const size_t size = (element_count(dims) * element_bits(tensor.element) + 7) / 8;
  if (tensor.element == string) {
    spend(bytes.size());
    tensor.data = strings_in(bytes, dims);
  } else if (!is_stored || table.table(sparsity)) {
    spend(size);
    tensor.data = is_stored ? densified(table.table(sparsity), tensor.element, dims, bytes)
                            : reset_state(tensor, dims, size);
  } else {
    if (bytes.size() != size)
      throw sw::Error("its " + std::to_string(bytes.size()) + " bytes do not fit its shape");
    tensor.data = sw::Tensor{tensor.element, dims, std::as_bytes(std::span(bytes)), owner};
  }
}

std::vector<TfliteTensor> TensorReader::read(const FlatTable& subgraph) {
  using namespace schema::QuantizationParameters;
  const std::vector<FlatTable> tables = subgraph.tables(schema::SubGraph::tensors);
  std::vector<TfliteTensor> tensors(tables.size());
  size_t index = 0;
  try {
    for (; index < tables.size(); ++index) {
      tensors[index].name = tables[index].text(schema::Tensor::name);
      read_tensor(tables[index], tensors[index]);
    }
    for (index = 0; index < tables.size(); ++index) {
      const FlatTable scheme = tables[index].table(schema::Tensor::quantization);
      const auto kind = static_cast<schema::QuantizationDetails>(scheme.int8(details_type));
      if (kind == schema::QuantizationDetails::blockwise_quantization) {
        read_blocks(scheme.table(details), tensors, tensors[index]);
      } else if (kind != schema::QuantizationDetails::none) {
        tensors[index].obstacle = "quantised in a way that is not known";
      }
    }
  } catch (const sw::Error& error) {
    damaged("tensor " + in_quotes(tensors[index].name) + ": " + error.what());
  }
  return tensors;
}

}  // namespace shapewright::convert
