// Codes that are packed into words, and blocks of quantised weights.
#include "engine/ops/quantize/packing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "engine/ir/error.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

// clang-format off
constexpr auto kBlockFormats = std::to_array<BlockFormat>({
    {"gguf:q1_0", 128, 18},   {"gguf:q2_0", 64, 18},     {"gguf:q4_0", 32, 18},    {"gguf:q4_1", 32, 20},
    {"gguf:q5_0", 32, 22},    {"gguf:q5_1", 32, 24},     {"gguf:q8_0", 32, 34},    {"gguf:q8_1", 32, 36},
    {"gguf:q2_k", 256, 84},   {"gguf:q3_k", 256, 110},   {"gguf:q4_k", 256, 144},  {"gguf:q5_k", 256, 176},
    {"gguf:q6_k", 256, 210},  {"gguf:q8_k", 256, 292},   {"gguf:iq1_s", 256, 50},  {"gguf:iq1_m", 256, 56},
    {"gguf:iq2_xxs", 256, 66}, {"gguf:iq2_xs", 256, 74}, {"gguf:iq2_s", 256, 82},  {"gguf:iq3_xxs", 256, 98},
    {"gguf:iq3_s", 256, 110}, {"gguf:iq4_nl", 32, 18},   {"gguf:iq4_xs", 256, 136}, {"gguf:tq1_0", 256, 54},
    {"gguf:tq2_0", 256, 66},  {"gguf:mxfp4", 32, 17},    {"gguf:nvfp4", 64, 36},
});
// clang-format on

/// How many words of type `word` hold a row of `count` codes.
Expr packed_length(const CodeGroups& groups, Expr count, ElementType word) {
  if (word != ElementType::uint8 && word != ElementType::uint32)
    throw CannotRun{"its words must be uint8 or uint32, not " + to_string(word)};
  return ceil_div(ceil_div(count, groups.group_size) * groups.group_bits, bit_width(word));
}

Expr& packed_axis(const OpContext& op, Shape& shape) {
  return shape[OpContext::axis(op.int_attribute("axis", -1), shape.size())];
}

void pack(OpContext& op) {
  const ElementType word = element_attribute(op, "output_type", ElementType::uint8);
  op.set_element(0, word);
  Shape shape = op.shape(0, 1, SIZE_MAX);
  Expr& extent = packed_axis(op, shape);
  extent = packed_length(code_groups(op), extent, word);
  op.set_shape(0, shape);
}

void unpack(OpContext& op) {
  op.set_element(0, ElementType::uint8);
  const CodeGroups groups = code_groups(op);
  Shape shape = op.shape(0, 1, SIZE_MAX);
  const Expr count = size_operand(op, 1);
  const Expr words = std::exchange(packed_axis(op, shape), count);
  if (op.element(0) != ElementType::unknown) {
    expect(eq(words, packed_length(groups, count, op.element(0))),
           "its number of words does not go with its count of codes");
  }
  op.set_shape(0, shape);
}

void dequantize_packed(OpContext& op) {
  op.set_element(0, element_attribute(op, "output_dtype", ElementType::float32));
  const auto dims = op.ints_attribute("shape");
  if (!dims || dims->empty() || std::ranges::min(*dims) < 0)
    throw CannotRun{"attribute 'shape' must list at least one size"};
  const Shape shape(dims->begin(), dims->end());
  op.set_shape(0, shape);
  const BlockFormat format = block_format(op);
  expect(dims->back() % format.elements == 0 ? 1 : 0, "its last dimension is no whole number of blocks");
  expect_shape(op, 0, {floor_div(product(shape), format.elements) * format.bytes});
}

}  // namespace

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

BlockFormat block_format(const OpContext& op) {
  const std::string name = op.string_attribute("format");
  const auto* found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  if (found == kBlockFormats.end()) throw CannotRun{"format '" + printable(name) + "' is not known"};
  return *found;
}

void add_packing_ops(OpRegistry& ops) {
  ops.add("Pack", pack);
  ops.add("Unpack", unpack);
  ops.add("DequantizePacked", dequantize_packed);
}

}  // namespace shapewright
