// Tensor data: constants, attributes, and the inputs and outputs of a run.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shapewright/error.h"

struct DLManagedTensor;  // of <dlpack/dlpack.h>

namespace sw {

/// The values are those of ONNX's TensorProto.DataType, and its other values pass through.
enum class ElementType : int32_t {
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
};

/// "float32", "bool"
SW_API std::string to_string(ElementType element);
/// The inverse of `to_string`.
SW_API ElementType element_type(std::string_view name);

/// The values are DLPack's.
enum class Device : int32_t { cpu = 1, cuda = 2 };

/// Packed, row-major and little-endian. Copies share the bytes.
struct SW_API Tensor {
  ElementType element = ElementType::unknown;
  std::vector<int64_t> dims = {};
  /// Those of a constant may be unaligned.
  std::span<const std::byte> bytes = {};
  /// Keeps `bytes` alive. Without one they are borrowed, and must outlive all that is made from them.
  std::shared_ptr<const void> owner = {};
  Device device = Device::cpu;
  /// The elements of a string tensor.
  std::vector<std::string> strings = {};
  /// Which GPU has the bytes.
  int device_index = 0;

  /// A tensor that owns a copy of `data`.
  static Tensor copy(ElementType element, std::vector<int64_t> dims, std::span<const std::byte> data);
  /// The same for int64 and float32.
  static Tensor of_integers(std::vector<int64_t> dims, const std::vector<int64_t>& values);
  static Tensor of_floats(std::vector<int64_t> dims, const std::vector<float>& values);
  /// Borrows the data, or copies it if it is on the CPU and not packed. It never calls the deleter.
  static Tensor from_dlpack(const DLManagedTensor& tensor);

  /// Shares the data, which must not be written to. The receiver calls the deleter.
  DLManagedTensor* to_dlpack() const;
  /// The elements of a bool or integer tensor.
  std::vector<int64_t> integers() const;
  /// The elements of a bool, integer or float tensor.
  std::vector<double> reals() const;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

}  // namespace sw
