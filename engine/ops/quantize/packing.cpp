// `Pack` and `Unpack`. Each line along the axis is one stream of bits, least significant first.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// Each `group_size` codes are the digits of one number in base `radix`, which takes `group_bits` bits.
struct CodeGroups {
  int64_t radix;
  int64_t group_size;
  int64_t group_bits;
};

CodeGroups code_groups(const OpContext& op) {
  if (op.has_attribute("bits")) {
    if (op.has_attribute("radix") || op.has_attribute("group_size"))
      throw CannotRun{"attribute 'bits' excludes 'radix' and 'group_size'"};
    const int64_t bits = op.int_attribute("bits");
    if (bits < 1 || bits > 8) throw CannotRun{"attribute 'bits' must be from 1 to 8"};
    return {int64_t{1} << bits, 1, bits};
  }
  const int64_t radix = op.int_attribute("radix");
  if (radix < 2 || radix > 256) throw CannotRun{"attribute 'radix' must be from 2 to 256"};
  const int64_t group_size = positive_attribute(op, "group_size");
  int64_t numbers = 1;
  for (int64_t digit = 0; digit < group_size; ++digit) {
    if (__builtin_mul_overflow(numbers, radix, &numbers))
      throw CannotRun{"'radix' to the power of 'group_size' leaves the range of int64"};
  }
  return {radix, group_size, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
}

/// How many words of type `word` hold a row of `count` codes.
Expr packed_length(const CodeGroups& groups, Expr count, ElementType word) {
  if (word != ElementType::uint8 && word != ElementType::uint32)
    throw CannotRun{"its words must be uint8 or uint32, not " + to_string(word)};
  return ceil_div(ceil_div(count, groups.group_size) * groups.group_bits, bit_width(word));
}

size_t packed_axis(const OpContext& op) { return axis_attribute(op, -1, op.shape(0).size()); }

void pack(OpContext& op) {
  const ElementType word = element_attribute(op, "output_type", ElementType::uint8);
  op.set_element(0, word);
  Shape shape = op.shape(0, 1, SIZE_MAX);
  Expr& extent = shape[packed_axis(op)];
  extent = packed_length(code_groups(op), extent, word);
  op.set_shape(0, shape);
}

Body pack_kernel(Operands& operands) {
  const size_t axis = packed_axis(operands.op);
  const Lines codes(operands.dims(0), axis);
  const Lines words(operands.output_dims(), axis);
  return [=, groups = code_groups(operands.op), word_bits = bit_width(operands.output_element()),
          input = operands.input<uint64_t>(0), output = operands.output<uint64_t>()](const Buffers& buffers) {
    std::fill_n(output(buffers), words.count() * words.extent, 0);
    for (int64_t line = 0; line < codes.count(); ++line) {
      const uint64_t* in = input(buffers) + codes.start(line);
      uint64_t* out = output(buffers) + words.start(line);
      for (int64_t first = 0, at = 0; first < codes.extent; first += groups.group_size) {
        uint64_t number = 0;
        for (int64_t place = std::min(first + groups.group_size, codes.extent); place-- > first;) {
          const uint64_t code = in[place * codes.inner];
          if (std::cmp_greater_equal(code, groups.radix))
            throw CannotRun{fmt::format("code {} is not below {}", code, groups.radix)};
          number = number * groups.radix + code;
        }
        for (int64_t bit = 0; bit < groups.group_bits; ++bit, ++at)
          out[at / word_bits * words.inner] |= (number >> bit & 1) << (at % word_bits);
      }
    }
  };
}

void unpack(OpContext& op) {
  op.set_element(0, ElementType::uint8);
  const CodeGroups groups = code_groups(op);
  Shape shape = op.shape(0, 1, SIZE_MAX);
  const Expr count = size_operand(op, 1);
  const Expr words = std::exchange(shape[packed_axis(op)], count);
  if (op.element(0) != ElementType::unknown) {
    expect(eq(words, packed_length(groups, count, op.element(0))),
           "its number of words does not go with its count of codes");
  }
  op.set_shape(0, shape);
}

Body unpack_kernel(Operands& operands) {
  const size_t axis = packed_axis(operands.op);
  const Lines words(operands.dims(0), axis);
  const Lines codes(operands.output_dims(), axis);
  return [=, groups = code_groups(operands.op), word_bits = bit_width(operands.op.element(0)),
          input = operands.input<uint64_t>(0), output = operands.output<uint64_t>()](const Buffers& buffers) {
    for (int64_t line = 0; line < codes.count(); ++line) {
      const uint64_t* in = input(buffers) + words.start(line);
      uint64_t* out = output(buffers) + codes.start(line);
      for (int64_t first = 0, at = 0; first < codes.extent; first += groups.group_size) {
        uint64_t number = 0;
        for (int64_t bit = 0; bit < groups.group_bits; ++bit, ++at)
          number |= (in[at / word_bits * words.inner] >> (at % word_bits) & 1) << bit;
        for (int64_t place = first; place < first + groups.group_size; ++place, number /= groups.radix) {
          if (place < codes.extent) out[place * codes.inner] = number % groups.radix;
        }
        if (number != 0) throw CannotRun{"the bits of a group stand for no codes"};
      }
    }
  };
}

}  // namespace

OpList packing_ops() {
  static constexpr Op kOps[] = {
      {"Pack", pack, pack_kernel},
      {"Unpack", unpack, unpack_kernel},
  };
  return kOps;
}

}  // namespace shapewright
