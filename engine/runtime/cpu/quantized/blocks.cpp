// MatMulNBits: a product with weights of 2, 4 or 8 bits, which have a scale for each block of a column.
#include <bit>
#include <cstring>

#include "engine/ops/symbolic/operands.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/product.h"
#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

/// Turns the op's operands into panels. A column's weights and zero points are stored first in the lowest
/// bits.
struct Packer {
  enum class Zeros : uint8_t { none, packed, floats };

  static uint32_t field(const std::byte* bytes, int64_t index, int bits) {
    return std::to_integer<uint32_t>(bytes[index * bits / 8]) >> (index * bits % 8) & ((1U << bits) - 1);
  }

  uint32_t word(const std::byte* block, int64_t index) const {
    uint32_t made = 0;
    if (bits == format.bits) {
      std::memcpy(&made, block + 4 * index, sizeof(made));
      return made;
    }
    // Two bits become four with the same middle.
    for (int place = 0; place < 8; ++place) made |= (field(block, 8 * index + place, 2) + 6) << (4 * place);
    return made;
  }

  void pack_column(Operands at, int64_t column) const {
    auto* to =
        reinterpret_cast<uint32_t*>(at[0] + column / width * width * format.bytes(depth)) + column % width;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t index = column * blocks + block;
      const float scale = floats(at[2])[index];
      *std::exchange(to, to + width) = std::bit_cast<uint32_t>(scale);
      if (zeros != Zeros::none) {
        const float zero = zeros == Zeros::floats
                               ? floats(at[3])[index]
                               : static_cast<float>(field(at[3] + column * zero_bytes(), block, bits));
        *std::exchange(to, to + width) =
            std::bit_cast<uint32_t>((static_cast<float>(1 << (bits - 1)) - zero) * scale);
      }
      for (int64_t place = 0; place < format.block * format.bits / 32; ++place, to += width)
        *to = word(at[1] + index * format.block * bits / 8, place);
    }
  }

  int64_t zero_bytes() const { return divided_up(blocks * bits, 8); }

  View operator()(SegmentBuilder& steps, std::span<const View> given) const {
    if (given[0].element != ElementType::uint8) throw CannotRun{"its weights must be uint8"};
    const auto numbers = [&](const View& view) {
      return steps.dense(converted(steps, sized(steps, view, {columns, blocks})));
    };
    const View panels =
        steps.temporary(ElementType::uint8, {divided_up(columns, width), width * format.bytes(depth)});
    const View points = zeros == Zeros::none ? given[2]
                        : zeros == Zeros::floats
                            ? numbers(given[2])
                            : steps.dense(sized(steps, given[2], {columns, zero_bytes()}));
    if (columns % width != 0)
      steps.copy(panels.with(panels.layout.sliced(0, columns / width, 1)),
                 zero_of(steps, ElementType::uint8));
    steps.add({panels, steps.dense(sized(steps, given[0], {columns, blocks, format.block * bits / 8})),
               numbers(given[1]), points},
              [*this](Operands at) {
                for (int64_t column = 0; column < columns; ++column) pack_column(at, column);
              });
    return panels;
  }

  int64_t depth;
  int64_t columns;
  int bits;
  Zeros zeros;
  PanelFormat format;
  int64_t blocks = divided_up(depth, format.block);
  int64_t width = product_kernels().panel_width;
};

bool block_product(Lowering& node) {
  const OpContext& op = node.op;
  refuse_inputs(node, {4});
  refuse_attributes(node, {"weight_prepacked"});
  const int64_t bits = op.int_attribute("bits", 4);
  const int64_t block = positive_attribute(op, "block_size");
  if (bits != 2 && bits != 4 && bits != 8) throw CannotRun{"its weights must have 2, 4 or 8 bits"};
  if (block < 16 || block > INT32_MAX || !std::has_single_bit(static_cast<uint64_t>(block)))
    throw CannotRun{"its block size must be a power of 2, from 16 on"};
  using Zeros = Packer::Zeros;
  const Zeros zeros = !op.has_input(3)                      ? Zeros::none
                      : op.element(3) == ElementType::uint8 ? Zeros::packed
                                                            : Zeros::floats;
  const Packer packer{op.int_attribute("K"),
                      op.int_attribute("N"),
                      static_cast<int>(bits),
                      zeros,
                      {bits == 8 ? 8 : 4, block, zeros != Zeros::none}};
  const View panels =
      node.prepared("panels", {&node.required(1), &node.required(2), node.operand(3)}, packer);
  const View product =
      add_product(node.steps, node.input(0), Panelled{panels, packer.format, packer.depth, packer.columns});
  const auto bias = optional_input(node, 5, {packer.columns});
  return set_result(node, bias ? add_map(node.steps, Map::add, {product, *bias}) : product);
}

}  // namespace

void add_block_product_kernels(TunedKernels& kernels) {
  kernels.emplace("com.microsoft.MatMulNBits", block_product);
}

}  // namespace shapewright::exec
