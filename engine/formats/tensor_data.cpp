#include "engine/formats/tensor_data.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "engine/formats/files/file_limits.h"
#include "engine/ir/error.h"

namespace shapewright {
namespace {

int64_t flat_position(const Tensor& indices, int64_t entry, const Tensor& dense) {
  const auto checked = [&](int64_t index, int64_t extent) {
    if (index >= 0 && index < extent) return index;
    throw Error(fmt::format("the sparse index {} lies outside {}", index, type_text(dense)));
  };
  if (indices.dims.size() == 1) return checked(indices.integer(entry), dense.size());
  int64_t position = 0;
  int64_t next = entry * indices.dims[1];
  for (const int64_t extent : dense.dims) {
    position = position * extent + checked(indices.integer(next++), extent);
  }
  return position;
}

void check_expansion(const Tensor& tensor, size_t size) {
  if (size <= kLargestExpansion) return;
  throw Error(fmt::format("{} would expand to more than {} GiB", type_text(tensor), kLargestExpansion >> 30));
}

}  // namespace

std::string type_text(const Tensor& tensor) {
  return fmt::format("{}[{}]", to_string(tensor.element), fmt::join(tensor.dims, ", "));
}

size_t data_size(const Tensor& tensor) {
  constexpr int64_t kMostElements = int64_t{1} << 55;  // so that the bits of any type can be counted
  int64_t count = 1;
  for (const int64_t dim : tensor.dims) {
    if (dim < 0) throw Error(type_text(tensor) + " has a negative dimension");
    if (dim > 0 && (__builtin_mul_overflow(count, dim, &count) || count > kMostElements))
      count = kMostElements;
  }
  if (std::ranges::count(tensor.dims, 0) > 0) return 0;
  if (count == kMostElements) throw Error(type_text(tensor) + " has too many elements");
  return static_cast<size_t>((count * bit_width(tensor.element) + 7) / 8);
}

void check_data(const Tensor& tensor) {
  const size_t size = data_size(tensor);
  if (tensor.element == ElementType::unknown) throw Error("the tensor has no element type");
  if (tensor.element == ElementType::string && std::ssize(tensor.strings) != tensor.size()) {
    throw Error(fmt::format("{} needs {} strings, but has {}", type_text(tensor), tensor.size(),
                            tensor.strings.size()));
  }
  if (bit_width(tensor.element) > 0 && tensor.bytes.size() != size) {
    throw Error(
        fmt::format("{} needs {} bytes of data, but has {}", type_text(tensor), size, tensor.bytes.size()));
  }
}

void adopt_data(Tensor& tensor, std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  tensor.bytes = std::as_bytes(std::span(*owner));
  tensor.owner = std::move(owner);
}

std::string in_row_major_order(std::span<const std::byte> bytes, size_t width, std::span<const int64_t> dims,
                               std::span<const size_t> strides) {
  std::string result(bytes.size(), '\0');
  std::vector<int64_t> index(dims.size());
  for (size_t to = 0, from = 0; to < bytes.size(); to += width) {
    std::memcpy(&result[to], &bytes[from], width);
    for (size_t axis = dims.size(); axis-- > 0; index[axis] = 0) {
      from += strides[axis];
      if (++index[axis] < dims[axis]) break;
      from -= strides[axis] * static_cast<size_t>(dims[axis]);
    }
  }
  return result;
}

std::span<std::byte> expand_data(Tensor& tensor) {
  const size_t size = data_size(tensor);
  check_expansion(tensor, size);
  // calloc leaves the pages that nobody touches unallocated.
  const std::shared_ptr<void> zeros(std::calloc(size + 1, 1), [](void* block) { std::free(block); });
  if (!zeros) throw Error("there is not enough memory for " + type_text(tensor));
  const std::span data(static_cast<std::byte*>(zeros.get()), size);
  tensor.bytes = data;
  tensor.owner = zeros;
  return data;
}

void make_dense(SparseTensor& sparse, std::vector<int64_t> dims) {
  const Tensor& values = sparse.values;
  const Tensor& indices = sparse.indices;
  Tensor dense;
  dense.element = values.element;
  dense.dims = std::move(dims);
  const std::span<std::byte> data = expand_data(dense);
  const int64_t count = values.size();
  const bool fits = indices.dims == std::vector{count} ||
                    indices.dims == std::vector{count, static_cast<int64_t>(dense.dims.size())};
  if (count > 0 && !(fits && is_integer(indices.element) && is_readable(indices.element))) {
    throw Error(fmt::format("{} cannot index {} values in {}", type_text(indices), count, type_text(dense)));
  }
  const auto width = static_cast<size_t>(bit_width(dense.element) / 8);
  if (dense.element == ElementType::string) {
    check_expansion(dense, static_cast<size_t>(dense.size()) * sizeof(std::string));
    dense.strings.resize(dense.size());
  } else if (width == 0) {
    throw Error("a sparse tensor cannot hold " + to_string(dense.element));
  }
  for (int64_t entry = 0; entry < count; ++entry) {
    const int64_t position = flat_position(indices, entry, dense);
    if (width == 0) {
      dense.strings[position] = values.strings[entry];
    } else {
      std::memcpy(&data[position * width], &values.bytes[entry * width], width);
    }
  }
  sparse.dense = std::make_shared<const Tensor>(std::move(dense));
}

}  // namespace shapewright
