// `Pack` and `Unpack`. Each line along the axis is one stream of bits, least significant first.
#include "engine/ops/quantize/packing.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

Body pack(Operands& operands) {
  const size_t axis = operands.axis(-1);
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

Body unpack(Operands& operands) {
  const size_t axis = operands.axis(-1);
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

void add_packing_kernels(KernelTable& kernels) {
  kernels.add("Pack", pack);
  kernels.add("Unpack", unpack);
}

}  // namespace shapewright::eval
