// `DequantizePacked`: the blocks of quantised weights of GGUF.
#include <algorithm>
#include <array>
#include <cmath>

#include "engine/ir/error.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// The bytes of one block. Offsets are in bytes.
struct Block {
  const std::byte* bytes;

  int byte(int offset) const { return std::to_integer<int>(bytes[offset]); }
  int signed_byte(int offset) const { return byte(offset) - (byte(offset) < 128 ? 0 : 256); }
  float half(int offset) const {
    return static_cast<float>(decode_small_float(ElementType::float16, byte(offset) | byte(offset + 1) << 8));
  }
  float single(int offset) const {
    float value = 0;
    std::memcpy(&value, bytes + offset, sizeof value);
    return value;
  }
  /// Field `index` of an array of fields of `bits`. Each `span` bytes hold `span` fields in their lowest
  /// bits, then `span` more in the bits above, and so on.
  int field(int offset, int bits, int span, int index) const {
    const int plane = index / span;
    const int planes = 8 / bits;
    return byte(offset + plane / planes * span + index % span) >> (plane % planes * bits) & ((1 << bits) - 1);
  }
};

/// Gives element `at` of a block.
using Decoder = float (*)(Block block, int at);

float times(float scale, int code) { return scale * static_cast<float>(code); }

float q1_0(Block block, int at) { return times(block.half(0), 2 * block.field(2, 1, 1, at) - 1); }
float q2_0(Block block, int at) { return times(block.half(0), block.field(2, 2, 1, at) - 1); }
float q4_0(Block block, int at) { return times(block.half(0), block.field(2, 4, 16, at) - 8); }
float q4_1(Block block, int at) { return times(block.half(0), block.field(4, 4, 16, at)) + block.half(2); }
float q8_0(Block block, int at) { return times(block.half(0), block.signed_byte(2 + at)); }
float q8_1(Block block, int at) { return times(block.half(0), block.signed_byte(4 + at)); }
float q8_k(Block block, int at) { return times(block.single(0), block.signed_byte(4 + at)); }

/// Four bytes of fifth bits come before the low four bits.
int five_bits(Block block, int offset, int at) {
  return block.field(offset, 1, 1, at) << 4 | block.field(offset + 4, 4, 16, at);
}
float q5_0(Block block, int at) { return times(block.half(0), five_bits(block, 2, at) - 16); }
float q5_1(Block block, int at) { return times(block.half(0), five_bits(block, 4, at)) + block.half(2); }

float q2_k(Block block, int at) {
  const int both = block.byte(at / 16);
  return times(times(block.half(80), both & 15), block.field(16, 2, 32, at)) -
         times(block.half(82), both >> 4);
}

float q3_k(Block block, int at) {
  const int scale = block.field(104, 2, 4, at / 16) << 4 | block.field(96, 4, 8, at / 16);
  const int code = block.field(0, 1, 32, at) << 2 | block.field(32, 2, 32, at);
  return times(times(block.half(108), scale - 32), code - 4);
}

/// Each 32 elements have a scale and a minimum of 6 bits. Those of the last four runs are in two pieces.
float scaled_from_minimum(Block block, int at, int code) {
  const int run = at / 32;
  const auto six_bits = [&](int offset, int shift) {
    if (run < 4) return block.byte(offset + run) & 63;
    return block.byte(offset + run - 4) >> 6 << 4 | (block.byte(8 + run) >> shift & 15);
  };
  return times(times(block.half(0), six_bits(4, 0)), code) - times(block.half(2), six_bits(8, 4));
}
float q4_k(Block block, int at) { return scaled_from_minimum(block, at, block.field(16, 4, 32, at)); }
float q5_k(Block block, int at) {
  return scaled_from_minimum(block, at, block.field(16, 1, 32, at) << 4 | block.field(48, 4, 32, at));
}

float q6_k(Block block, int at) {
  const int code = block.field(128, 2, 32, at) << 4 | block.field(0, 4, 64, at);
  return times(times(block.half(208), block.signed_byte(192 + at / 16)), code - 32);
}

constexpr std::array kUnevenLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
float iq4_nl(Block block, int at) { return times(block.half(0), kUnevenLevels[block.field(2, 4, 16, at)]); }
float iq4_xs(Block block, int at) {
  const int scale = block.field(2, 2, 1, at / 32) << 4 | block.field(4, 4, 1, at / 32);
  return times(times(block.half(0), scale - 32), kUnevenLevels[block.field(8, 4, 16, at)]);
}

/// A byte is a fraction in base 3. Runs of 32, 16 and 4 bytes give their first digits, then their second.
float tq1_0(Block block, int at) {
  const int offset = at < 160 ? 0 : at < 240 ? 32 : 48;
  const int span = at < 160 ? 32 : at < 240 ? 16 : 4;
  const int place = at - 5 * offset;
  const int fraction = block.byte(offset + place % span) * std::array{1, 3, 9, 27, 81}[place / span] & 255;
  return times(block.half(52), (3 * fraction >> 8) - 1);
}
float tq2_0(Block block, int at) { return times(block.half(64), block.field(0, 2, 32, at) - 1); }

/// Twice a float4e2m1, which is an integer. The scales below are halved to match.
int doubled_float4(int code) {
  return static_cast<int>(2 * decode_small_float(ElementType::float4e2m1, code));
}
float mxfp4(Block block, int at) {
  return times(std::ldexp(1.0F, block.byte(0) - 128), doubled_float4(block.field(1, 4, 16, at)));
}
float nvfp4(Block block, int at) {
  // The scale is a float8e4m3 that has no sign and no NaN: 127 stands for 0.
  const int code = block.byte(at / 16);
  const double scale = code == 127   ? 0
                       : code == 255 ? 480
                                     : decode_small_float(ElementType::float8e4m3fn, code & 127);
  return times(static_cast<float>(scale / 2), doubled_float4(block.field(4, 4, 8, at)));
}

/// Each block of `elements` takes `bytes`.
struct BlockFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Decoder decode = nullptr;  // null for the formats that need a grid of code words
};

// clang-format off
constexpr auto kBlockFormats = std::to_array<BlockFormat>({
    {"gguf:q1_0", 128, 18, q1_0},      {"gguf:q2_0", 64, 18, q2_0},       {"gguf:q4_0", 32, 18, q4_0},
    {"gguf:q4_1", 32, 20, q4_1},       {"gguf:q5_0", 32, 22, q5_0},       {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},       {"gguf:q8_1", 32, 36, q8_1},       {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},     {"gguf:q4_k", 256, 144, q4_k},     {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},     {"gguf:q8_k", 256, 292, q8_k},     {"gguf:iq1_s", 256, 50},
    {"gguf:iq1_m", 256, 56},           {"gguf:iq2_xxs", 256, 66},         {"gguf:iq2_xs", 256, 74},
    {"gguf:iq2_s", 256, 82},           {"gguf:iq3_xxs", 256, 98},         {"gguf:iq3_s", 256, 110},
    {"gguf:iq4_nl", 32, 18, iq4_nl},   {"gguf:iq4_xs", 256, 136, iq4_xs}, {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, tq2_0},    {"gguf:mxfp4", 32, 17, mxfp4},     {"gguf:nvfp4", 64, 36, nvfp4},
});
// clang-format on

BlockFormat block_format(const OpContext& op) {
  const std::string name = op.string_attribute("format");
  const auto* found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  if (found == kBlockFormats.end()) throw CannotRun{"format '" + printable(name) + "' is not known"};
  return *found;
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

Body dequantize_packed_kernel(Operands& operands) {
  const BlockFormat format = block_format(operands.op);
  if (!format.decode) throw CannotRun{"the op has no kernel for " + std::string(format.name)};
  if (operands.op.element(0) != ElementType::uint8) throw CannotRun{"its input must be uint8"};
  return [=, count = operands.output_count(), input = operands.raw_input(0),
          output = operands.output<float>()](const Buffers& buffers) {
    float* out = output(buffers);
    for (int64_t index = 0; index < count; ++index) {
      const Block block{input(buffers) + index / format.elements * format.bytes};
      out[index] = format.decode(block, static_cast<int>(index % format.elements));
    }
  };
}

}  // namespace

OpList block_format_ops() {
  static constexpr Op kOps[] = {
      {"DequantizePacked", dequantize_packed, dequantize_packed_kernel},
  };
  return kOps;
}

}  // namespace shapewright
