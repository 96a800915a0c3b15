// The kernels of TopK, around a stable radix sort: so ties go to the lower index, and no `k` changes a grid.
#pragma once

#include <cstring>

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {

/// Elements as unsigned keys of `bits` bits, the best one least. -0 equals 0, and NaN is above all else.
struct Order {
  Order(ElementType element, bool greatest_first)
      : type(element),
        is_real(is_float(element)),
        bits(is_real && bit_width(element) < 32 ? 32 : bit_width(element)),
        mask(UINT64_MAX >> (64 - bits)),
        sign(is_real || is_signed_integer(element) ? mask / 2 + 1 : 0),
        flip(greatest_first ? mask : 0) {}

  template <class Real, class Bits>
  SHAPEWRIGHT_PORTABLE uint64_t real_key(std::byte* data, int64_t index) const {
    const Real value = load<Real>(data, index, type);
    Bits pattern = 0;
    memcpy(&pattern, &value, sizeof(pattern));
    return std::isnan(value) ? mask : value < 0 ? static_cast<Bits>(~pattern) : pattern | sign;
  }

  SHAPEWRIGHT_PORTABLE uint64_t key(std::byte* data, int64_t index) const {
    if (!is_real) return ((static_cast<uint64_t>(load<int64_t>(data, index, type)) & mask) ^ sign) ^ flip;
    return (bits == 32 ? real_key<float, uint32_t>(data, index) : real_key<double, uint64_t>(data, index)) ^
           flip;
  }

  ElementType type;
  bool is_real;
  int bits;
  uint64_t mask;
  uint64_t sign;
  uint64_t flip;
};

/// Operands: keys and flat places to be made, and dense rows of `length`. Where the row's number fits above
/// the element's key, one sort orders all rows.
struct MakeKeys {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const uint64_t row = with_row ? static_cast<uint64_t>(item / length) << order.bits : 0;
    memory.as<uint64_t>(0)[item] = row | order.key(memory.at[2], item);
    memory.as<int64_t>(1)[item] = item;
  }

  int64_t items;
  int64_t length;
  Order order;
  bool with_row;
};

/// Operands: keys to be made, and places. Where it does not fit, a second sort gathers the rows.
struct MakeRowKeys {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    memory.as<int64_t>(0)[item] = memory.as<int64_t>(1)[item] / length;
  }

  int64_t items;
  int64_t length;
};

/// Operands: values and indices in rows of `k`, the rows of `length`, and their sorted places.
struct TakeFirst {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const int64_t start = item / k * length;
    const int64_t place = memory.as<int64_t>(3)[start + item % k];
    move_unit(memory.at[0] + item * width, memory.at[2] + place * width, width);
    memory.as<int64_t>(1)[item] = place - start;
  }

  int64_t items;
  int64_t length;
  int64_t k;
  int width;
};

/// Makes the one operand, an integer, the length of an axis.
struct SetLength {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t /*item*/) const {
    const auto length = load<int64_t>(memory.at[0], 0, type);
    const bool fits = length >= 0 && length <= extent.bound;
    memory.status[extent.cell] = fits ? length : 0;
    if (!fits) memory.decline();
  }

  Extent extent;
  ElementType type;
  int64_t items = 1;
};

}  // namespace shapewright::exec::gpu
