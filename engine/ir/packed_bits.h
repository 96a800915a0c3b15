// Elements narrower than a byte, as ONNX packs them: one stream of bits, least significant first.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shapewright {

/// The code of element `index`, where each takes `bits` bits, fewer than 8.
inline uint8_t load_packed(const std::byte* bytes, int bits, size_t index) {
  const size_t at = index * static_cast<size_t>(bits);
  auto code = std::to_integer<unsigned>(bytes[at / 8]) >> (at % 8);
  if (at % 8 + bits > 8) code |= std::to_integer<unsigned>(bytes[at / 8 + 1]) << (8 - at % 8);
  return static_cast<uint8_t>(code & ((1U << bits) - 1));
}

/// Writes the low `bits` bits of `code`. Elements must come in order, since each clears the bytes it begins.
inline void append_packed(std::byte* bytes, int bits, size_t index, uint64_t code) {
  const size_t at = index * static_cast<size_t>(bits);
  const uint64_t shifted = (code & ((1U << bits) - 1)) << (at % 8);
  if (at % 8 == 0) bytes[at / 8] = {};
  bytes[at / 8] |= static_cast<std::byte>(shifted & 255);
  if (at % 8 + bits > 8) bytes[at / 8 + 1] = static_cast<std::byte>(shifted >> 8);
}

}  // namespace shapewright
