// Immutable tensor data: a weight, an attribute or a folded constant. Copies share the bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/ir/element_type.h"

namespace shapewright {

struct Tensor {
  ElementType element = ElementType::unknown;
  std::vector<int64_t> dims;
  /// Row-major, little-endian, packed as ONNX's raw_data. May point into a mapped file, unaligned.
  std::span<const std::byte> bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;
  /// The elements of a string tensor.
  std::vector<std::string> strings;
  /// Fields of the file format that the engine does not model, as they were read.
  std::string unparsed;
  /// Whether the data was read from a file beside the model, and is to be written to one.
  bool external = false;

  int64_t size() const;
  /// Element `index` of a bool or integer tensor of 8 to 64 bits. A uint64 wraps.
  int64_t integer(int64_t index) const;
  /// Element `index` of a float16, bfloat16, float32 or float64 tensor, or of one that `integer` reads.
  double real(int64_t index) const;
};

/// How a file stores a tensor that is mostly zeros. Only readers and writers look past `dense`.
struct SparseTensor {
  Tensor values;
  Tensor indices;  // int64: a position in the flattened tensor, or a row of coordinates, for each value
  std::shared_ptr<const Tensor> dense;
  std::string unparsed;
};

/// Whether `Tensor::real` can read this type.
bool is_readable(ElementType type);

/// A tensor that owns a copy of `bytes`.
Tensor make_tensor(ElementType element, std::vector<int64_t> dims, std::span<const std::byte> bytes);
/// A bool or integer tensor of 8 to 64 bits.
Tensor make_integer_tensor(ElementType element, std::vector<int64_t> dims, std::span<const int64_t> values);

}  // namespace shapewright
