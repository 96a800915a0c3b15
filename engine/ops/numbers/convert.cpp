#include "engine/ops/numbers/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "engine/ir/packed_bits.h"

namespace shapewright::eval {
namespace {

constexpr int64_t kChunk = 256;

/// Part of a tensor. It starts at a multiple of kChunk, which is a whole byte in the narrow types too.
template <class Byte>
struct Chunk {
  Byte* bytes;
  int bits;
  int64_t count;
};

template <class Stored, class Wide>
void load_as(Chunk<const std::byte> from, Wide* values) {
  for (int64_t index = 0; index < from.count; ++index) {
    Stored value;
    std::memcpy(&value, from.bytes + index * sizeof(Stored), sizeof(Stored));
    values[index] = value;  // NOLINT(bugprone-signed-char-misuse): an int8 is a number
  }
}

template <class Stored, class Wide>
void store_as(const Wide* values, Chunk<std::byte> to) {
  for (int64_t index = 0; index < to.count; ++index) {
    const auto value = static_cast<Stored>(values[index]);
    std::memcpy(to.bytes + index * sizeof(Stored), &value, sizeof(Stored));
  }
}

/// The bits of each element, zero-extended.
void load_bits(Chunk<const std::byte> from, uint64_t* values) {
  switch (from.bits) {
    case 8: return load_as<uint8_t>(from, values);
    case 16: return load_as<uint16_t>(from, values);
    case 32: return load_as<uint32_t>(from, values);
    case 64: return load_as<uint64_t>(from, values);
    default: break;
  }
  for (int64_t index = 0; index < from.count; ++index)
    values[index] = load_packed(from.bytes, from.bits, index);
}

/// The low bits of each value.
void store_bits(const uint64_t* values, Chunk<std::byte> to) {
  switch (to.bits) {
    case 8: return store_as<uint8_t>(values, to);
    case 16: return store_as<uint16_t>(values, to);
    case 32: return store_as<uint32_t>(values, to);
    case 64: return store_as<uint64_t>(values, to);
    default: break;
  }
  for (int64_t index = 0; index < to.count; ++index) append_packed(to.bytes, to.bits, index, values[index]);
}

/// Out of range, this follows the x86 instruction of the width that a C++ cast would use.
uint64_t integer_bits(double value, ElementType type, int bits) {
  if (type == ElementType::uint64 && value >= 0x1p63 && value < 0x1p64) return static_cast<uint64_t>(value);
  if (bits < 8) value = std::round(value);
  const bool through_int32 = bits < 32 || type == ElementType::int32;
  if (through_int32 && !(std::abs(value) < 0x1p31)) value = -0x1p31;
  return static_cast<uint64_t>(truncate_to_int64(value));
}

template <class Wide>
void store(const Wide* values, Chunk<std::byte> to, ElementType type, Rounding rounding) {
  if (type == ElementType::float32) return store_as<float>(values, to);
  if (type == ElementType::float64) return store_as<double>(values, to);
  if (type == ElementType::boolean) return store_as<bool>(values, to);
  std::array<uint64_t, kChunk> codes;
  const bool small_float = is_float(type);
  for (int64_t index = 0; index < to.count; ++index) {
    if (small_float) {
      // ONNX Runtime rounds twice on the way to a small float.
      codes[index] = encode_small_float(type, static_cast<float>(values[index]), rounding);
    } else if constexpr (std::is_floating_point_v<Wide>) {
      codes[index] = integer_bits(values[index], type, to.bits);
    } else {
      codes[index] = static_cast<uint64_t>(values[index]);
    }
  }
  store_bits(codes.data(), to);
}

void load_floats(Chunk<const std::byte> from, ElementType type, double* values) {
  if (type == ElementType::float32) return load_as<float>(from, values);
  if (type == ElementType::float64) return load_as<double>(from, values);
  std::array<uint64_t, kChunk> codes;
  load_bits(from, codes.data());
  for (int64_t index = 0; index < from.count; ++index) {
    values[index] = decode_small_float(type, static_cast<uint32_t>(codes[index]));
  }
}

// Whole weights pass between float32 and the 16-bit floats, so those have loops without a branch. They give
// the same bits as the general way.
constexpr uint32_t kSign = 0x8000'0000;
constexpr uint32_t kInfinity = 0x7F80'0000;
constexpr uint32_t kNan = 0x7FC0'0000;
constexpr uint32_t kBetweenBiases = (127 - 15) << 23;
/// A subnormal float16 has the last place of 0.5 in float32, so adding that rounds and shifts it.
constexpr float kAligner = 0.5F;

uint32_t pick(bool condition, uint32_t a, uint32_t b) { return b ^ ((a ^ b) & (condition ? ~0U : 0U)); }

uint32_t from_float16(uint32_t code) {
  const uint32_t rest = code & 0x7FFF;
  const float subnormal = std::bit_cast<float>(std::bit_cast<uint32_t>(kAligner) | rest) - kAligner;
  const uint32_t finite =
      pick(rest < 0x400, std::bit_cast<uint32_t>(subnormal), (rest << 13) + kBetweenBiases);
  return (code << 16 & kSign) | pick(rest < 0x7C00, finite, pick(rest == 0x7C00, kInfinity, kNan));
}

uint32_t to_float16(uint32_t bits) {
  const uint32_t rest = bits & ~kSign;
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(rest) + kAligner) - std::bit_cast<uint32_t>(kAligner);
  const uint32_t normal = (rest - kBetweenBiases + 0xFFF + (rest >> 13 & 1)) >> 13;
  const uint32_t finite = pick(rest < kBetweenBiases + (1 << 23), subnormal, normal);
  return (bits & kSign) >> 16 | pick(rest > kInfinity, 0x7E00, pick(finite < 0x7C00, finite, 0x7C00));
}

uint32_t from_bfloat16(uint32_t code) {
  const uint32_t bits = code << 16;
  return pick((bits & ~kSign) > kInfinity, (bits & kSign) | kNan, bits);
}

uint32_t to_bfloat16(uint32_t bits) {
  return pick((bits & ~kSign) > kInfinity, (bits & kSign) | kNan, bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// One whole chunk. Its fixed length and local arrays let the compiler use vectors.
template <class From, class To, uint32_t (*kRecode)(uint32_t)>
void recode(const std::byte* from, std::byte* to) {
  std::array<From, kChunk> in;
  std::array<To, kChunk> out;
  std::memcpy(in.data(), from, sizeof in);
  for (int64_t index = 0; index < kChunk; ++index) out[index] = static_cast<To>(kRecode(in[index]));
  std::memcpy(to, out.data(), sizeof out);
}

auto recoder(ElementType from, ElementType to) -> void (*)(const std::byte*, std::byte*) {
  using enum ElementType;
  if (from == float16 && to == float32) return recode<uint16_t, uint32_t, from_float16>;
  if (from == bfloat16 && to == float32) return recode<uint16_t, uint32_t, from_bfloat16>;
  if (from == float32 && to == float16) return recode<uint32_t, uint16_t, to_float16>;
  if (from == float32 && to == bfloat16) return recode<uint32_t, uint16_t, to_bfloat16>;
  return nullptr;
}

void convert_chunk(Chunk<const std::byte> from, ElementType from_type, Chunk<std::byte> to,
                   ElementType to_type, Rounding rounding) {
  if (is_float(from_type)) {
    std::array<double, kChunk> values;
    load_floats(from, from_type, values.data());
    return store(values.data(), to, to_type, rounding);
  }
  std::array<uint64_t, kChunk> codes;
  load_bits(from, codes.data());
  if (from_type == ElementType::uint64) return store(codes.data(), to, to_type, rounding);
  std::array<int64_t, kChunk> values;
  const int sign_shift = is_signed_integer(from_type) ? 64 - from.bits : 0;
  for (int64_t index = 0; index < from.count; ++index) {
    values[index] = static_cast<int64_t>(codes[index] << sign_shift) >> sign_shift;
    if (from_type == ElementType::boolean) values[index] = values[index] != 0 ? 1 : 0;
  }
  store(values.data(), to, to_type, rounding);
}

}  // namespace

bool is_number(ElementType type) {
  return type == ElementType::boolean || is_integer(type) || is_float(type);
}

void convert(const std::byte* from, ElementType from_type, std::byte* to, ElementType to_type, int64_t count,
             Rounding rounding) {
  const int from_bits = bit_width(from_type);
  const int to_bits = bit_width(to_type);
  int64_t first = 0;
  for (const auto quick = recoder(from_type, to_type); quick && first + kChunk <= count; first += kChunk)
    quick(from + first / 8 * from_bits, to + first / 8 * to_bits);
  for (; first < count; first += kChunk) {
    const int64_t length = std::min(kChunk, count - first);
    convert_chunk({from + first / 8 * from_bits, from_bits, length}, from_type,
                  {to + first / 8 * to_bits, to_bits, length}, to_type, rounding);
  }
}

int64_t truncate_to_int64(double value) {
  return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN;
}

}  // namespace shapewright::eval
