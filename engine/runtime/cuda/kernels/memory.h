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

#ifdef __CUDA_ARCH__
#define SHAPEWRIGHT_UNROLLED _Pragma("unroll")
#else
#define SHAPEWRIGHT_UNROLLED
#endif

namespace shapewright::exec::gpu {

/// The length of an axis. With a cell, only the device knows it, and memory is laid out for `bound`.
struct Extent {
  int64_t bound = 1;
  int cell = 0;
};

#ifdef SHAPEWRIGHT_COUNTS_BYTES
/// What the stand-in's kernels have read and written of the device's memory.
inline int64_t accessed_bytes = 0;
#endif

/// The one way to the device's memory.
template <class T>
SHAPEWRIGHT_PORTABLE T& element_at(std::byte* data, int64_t index) {
#ifdef SHAPEWRIGHT_COUNTS_BYTES
  accessed_bytes += sizeof(T);
#endif
  return reinterpret_cast<T*>(data)[index];
}

struct Memory {
  /// The first element of each operand.
  std::array<std::byte*, 16> at{};
  /// Word 0 is the `mark` of the first kernel that declined, negated if it lacked room, or 0. The others are
  /// the cells.
  int64_t* status = nullptr;
  int64_t mark = 0;

  template <class T>
  SHAPEWRIGHT_PORTABLE T& element(size_t operand, int64_t index) const {
    return element_at<T>(at[operand], index);
  }
  SHAPEWRIGHT_PORTABLE int64_t length(Extent extent) const {
    return extent.cell == 0 ? extent.bound : status[extent.cell];
  }
  /// For bad data, such as an index out of range: the node is then run on the CPU, which words the error.
  /// Kernels run one after another, and all threads of one write the same mark.
  SHAPEWRIGHT_PORTABLE void decline() const {
    if (status[0] == 0) status[0] = mark;
  }
  /// Makes `length` that of an axis, or 0 if it is over the extent's bound. The run then starts again with
  /// more room, unless it is over `limit` too.
  SHAPEWRIGHT_PORTABLE void set_length(Extent extent, int64_t length, int64_t limit) const {
    const bool fits = length >= 0 && length <= extent.bound;
    status[extent.cell] = fits ? length : 0;
    if (!fits && status[0] == 0) status[0] = length >= 0 && length <= limit ? -mark : mark;
  }
};

/// Returns what `counter` was.
SHAPEWRIGHT_PORTABLE inline uint32_t atomic_add(uint32_t& counter, uint32_t amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&counter, amount);
#else
  return (counter += amount) - amount;
#endif
}

SHAPEWRIGHT_PORTABLE inline void atomic_raise(uint32_t& greatest, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(&greatest, value);
#else
  if (greatest < value) greatest = value;
#endif
}

struct Division {
  int64_t quotient;
  int64_t remainder;
};

/// For a divisor that the host cannot prepare. Neither is negative. In 64 bits it costs several times as
/// much.
SHAPEWRIGHT_PORTABLE inline Division divide(int64_t index, int64_t count) {
  const int64_t quotient = (index | count) <= UINT32_MAX
                               ? static_cast<uint32_t>(index) / static_cast<uint32_t>(count)
                               : index / count;
  return {quotient, index - quotient * count};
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

/// What `load` would give after `store`. An integer that is no longer one stays as it is.
template <class T>
SHAPEWRIGHT_PORTABLE T narrowed(T value, ElementType type) {
  if (type == ElementType::float64 || (type == ElementType::float32 && !std::is_same_v<T, double>))
    return value;
  const int64_t whole = truncated(value, type);
  switch (type) {
    case ElementType::float32: return static_cast<T>(static_cast<float>(value));
    case ElementType::float16:
    case ElementType::bfloat16:
      if constexpr (std::is_floating_point_v<T>)
        return from_half(to_half(static_cast<float>(value), type), type);
      break;
    case ElementType::boolean: return value != 0 ? 1 : 0;
    case ElementType::uint8: return static_cast<uint8_t>(whole);
    case ElementType::int8: return static_cast<int8_t>(whole);
    case ElementType::uint16: return static_cast<uint16_t>(whole);
    case ElementType::int16: return static_cast<int16_t>(whole);
    case ElementType::uint32: return static_cast<T>(static_cast<uint32_t>(whole));
    case ElementType::int32: return static_cast<T>(static_cast<int32_t>(whole));
    default: break;
  }
  return static_cast<T>(whole);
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
