// What a kernel sees of the device's memory. All in this folder is compiled twice: by nvcc for the GPU, and
// by the host's compiler for the stand-in that the tests run.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <type_traits>

#include "engine/ir/element_type.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define SHAPEWRIGHT_PORTABLE __host__ __device__
#else
#include "engine/ir/small_float.h"
#define SHAPEWRIGHT_PORTABLE
#endif

namespace shapewright::exec::gpu {

/// The length of an axis. With a cell, only the device knows it, and memory is laid out for `bound`.
struct Extent {
  int64_t bound = 1;
  int cell = 0;
};

struct Memory {
  /// The first element of each operand.
  std::array<std::byte*, 6> at{};
  /// Word 0 is the `mark` of the first kernel that declined, or 0. The others are the cells.
  int64_t* status = nullptr;
  int64_t mark = 0;

  template <class T>
  SHAPEWRIGHT_PORTABLE T* as(size_t operand) const {
    return reinterpret_cast<T*>(at[operand]);
  }
  SHAPEWRIGHT_PORTABLE int64_t length(Extent extent) const {
    return extent.cell == 0 ? extent.bound : status[extent.cell];
  }
  /// For bad data, such as an index out of range: the node is then run on the CPU, which words the error.
  /// Kernels run one after another, and all threads of one write the same mark.
  SHAPEWRIGHT_PORTABLE void decline() const {
    if (status[0] == 0) status[0] = mark;
  }
};

template <class T>
SHAPEWRIGHT_PORTABLE T& element_at(std::byte* data, int64_t index) {
  return reinterpret_cast<T*>(data)[index];
}

SHAPEWRIGHT_PORTABLE inline float from_half(uint16_t bits, ElementType type) {
#ifdef __CUDACC__
  return type == ElementType::float16 ? __half2float(__ushort_as_half(bits))
                                      : __bfloat162float(__ushort_as_bfloat16(bits));
#else
  return static_cast<float>(decode_small_float(type, bits));
#endif
}

SHAPEWRIGHT_PORTABLE inline uint16_t to_half(float value, ElementType type) {
#ifdef __CUDACC__
  return type == ElementType::float16 ? __half_as_ushort(__float2half_rn(value))
                                      : __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
  return static_cast<uint16_t>(encode_small_float(type, value, {}));
#endif
}

/// Whether `load` and `store` serve this type.
inline bool is_number(ElementType type) {
  if (is_float(type)) return bit_width(type) >= 16;
  return type == ElementType::boolean ||
         (is_integer(type) && bit_width(type) >= 8 && type != ElementType::uint64);
}

/// T is float, double or int64_t. The type is the same for all threads, so the switch costs little.
template <class T>
SHAPEWRIGHT_PORTABLE T load(std::byte* data, int64_t index, ElementType type) {
  if constexpr (std::is_floating_point_v<T>) {
    if (type == ElementType::float32) return element_at<float>(data, index);
    if (type == ElementType::float64) return static_cast<T>(element_at<double>(data, index));
    if (type == ElementType::float16 || type == ElementType::bfloat16)
      return from_half(element_at<uint16_t>(data, index), type);
  }
  switch (type) {
    case ElementType::boolean: return element_at<uint8_t>(data, index) != 0 ? 1 : 0;
    case ElementType::uint8: return element_at<uint8_t>(data, index);
    case ElementType::int8: return element_at<int8_t>(data, index);
    case ElementType::uint16: return element_at<uint16_t>(data, index);
    case ElementType::int16: return element_at<int16_t>(data, index);
    case ElementType::uint32: return static_cast<T>(element_at<uint32_t>(data, index));
    case ElementType::int32: return static_cast<T>(element_at<int32_t>(data, index));
    default: return static_cast<T>(element_at<int64_t>(data, index));
  }
}

/// A float that is out of range gives what the CPU's `Cast` gives, where a GPU would saturate.
template <class T>
SHAPEWRIGHT_PORTABLE int64_t truncated(T value, ElementType type) {
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_wide = type == ElementType::int64 || type == ElementType::uint32;
    if (!(std::fabs(value) < (is_wide ? 0x1p63F : 0x1p31F))) return is_wide ? INT64_MIN : INT32_MIN;
  }
  return static_cast<int64_t>(value);
}

template <class T>
SHAPEWRIGHT_PORTABLE void store(std::byte* data, int64_t index, ElementType type, T value) {
  switch (type) {
    case ElementType::float32: element_at<float>(data, index) = static_cast<float>(value); break;
    case ElementType::float64: element_at<double>(data, index) = static_cast<double>(value); break;
    case ElementType::float16:
    case ElementType::bfloat16:
      element_at<uint16_t>(data, index) = to_half(static_cast<float>(value), type);
      break;
    case ElementType::boolean: element_at<uint8_t>(data, index) = value != 0 ? 1 : 0; break;
    case ElementType::uint8:
    case ElementType::int8:
      element_at<uint8_t>(data, index) = static_cast<uint8_t>(truncated(value, type));
      break;
    case ElementType::uint16:
    case ElementType::int16:
      element_at<uint16_t>(data, index) = static_cast<uint16_t>(truncated(value, type));
      break;
    case ElementType::uint32:
    case ElementType::int32:
      element_at<uint32_t>(data, index) = static_cast<uint32_t>(truncated(value, type));
      break;
    default: element_at<int64_t>(data, index) = truncated(value, type); break;
  }
}

struct alignas(16) SixteenBytes {
  uint64_t low;
  uint64_t high;
};

/// Calls `use` with a value of the type that has `unit` bytes: 1, 2, 4, 8 or 16.
template <class Use>
SHAPEWRIGHT_PORTABLE void with_unit(int unit, const Use& use) {
  switch (unit) {
    case 16: return use(SixteenBytes{});
    case 8: return use(uint64_t{});
    case 4: return use(uint32_t{});
    case 2: return use(uint16_t{});
    default: return use(uint8_t{});
  }
}

SHAPEWRIGHT_PORTABLE inline void move_unit(std::byte* target, std::byte* source, int unit) {
  with_unit(unit, [&](auto piece) {
    element_at<decltype(piece)>(target, 0) = element_at<decltype(piece)>(source, 0);
  });
}

}  // namespace shapewright::exec::gpu
