#include "engine/ops/concrete/strided_copy.h"

#include <algorithm>

namespace shapewright::eval {
namespace {

/// A transposition reads a cache line for each element of a row, unless it takes many rows at a time.
template <class Word>
void copy_in_tiles(const Walk& walk, const std::byte* in, std::byte* out) {
  constexpr int64_t kSide = 64;
  constexpr int64_t kWidth = sizeof(Word);
  std::array<const std::byte*, kSide> starts;
  std::array<std::array<Word, kSide>, kSide> tile;
  for (int64_t top = 0; top < walk.rows(); top += kSide) {
    const int64_t rows = std::min(kSide, walk.rows() - top);
    for (int64_t row = 0; row < rows; ++row) starts[row] = in + walk.start(top + row)[0] * kWidth;
    for (int64_t left = 0; left < walk.length(); left += kSide) {
      const int64_t columns = std::min(kSide, walk.length() - left);
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t offset = (left + column) * walk.steps()[0] * kWidth;
        for (int64_t row = 0; row < rows; ++row)
          std::memcpy(&tile[row][column], starts[row] + offset, kWidth);
      }
      for (int64_t row = 0; row < rows; ++row)
        std::memcpy(out + ((top + row) * walk.length() + left) * kWidth, tile[row].data(), columns * kWidth);
    }
  }
}

Body move_output(Operands& operands, size_t output, const Movement& movement) {
  const Dims dims = operands.output_dims(output);
  if (!movement.axes) return strided_copy(operands, movement.input, output, {volume(dims)}, {1});
  const Dims source_strides = strides_of(operands.dims(movement.input));
  Dims strides;
  Expr offset = 0;
  for (const AxisMap& map : *movement.axes) {
    const int64_t stride = map.axis < 0 ? 0 : source_strides[map.axis];
    strides.push_back((operands.op.simplify(map.step) * stride).offset());
    offset += operands.op.simplify(map.start) * stride;
  }
  return strided_copy(operands, movement.input, output, dims, strides, offset.offset());
}

}  // namespace

Body strided_copy(Operands& operands, size_t input, size_t output, const Dims& dims, const Dims& strides,
                  int64_t offset) {
  const auto from = operands.raw_input(input);
  const auto to = operands.raw_output(output);
  const Walk walk(dims, {strides});
  const int64_t width = operands.width();
  const auto tiled = width == 1   ? copy_in_tiles<uint8_t>
                     : width == 2 ? copy_in_tiles<uint16_t>
                     : width == 4 ? copy_in_tiles<uint32_t>
                     : width == 8 ? copy_in_tiles<uint64_t>
                                  : nullptr;
  if (tiled && walk.steps()[0] != 1)
    return [=](const Buffers& buffers) { tiled(walk, from(buffers) + offset * width, to(buffers)); };
  return [=](const Buffers& buffers) {
    const int64_t step = walk.steps()[0];
    const int64_t run = step == 1 ? walk.length() : 1;
    std::byte* out = to(buffers);
    for (int64_t row = 0; row < walk.rows(); ++row) {
      const std::byte* in = from(buffers) + (offset + walk.start(row)[0]) * width;
      for (int64_t column = 0; column < walk.length(); column += run, out += run * width) {
        copy_elements(out, in + column * step * width, width, run);
      }
    }
  };
}

Body move_elements(Operands& operands) {
  std::vector<Body> copies;
  for (size_t output = 0; output < operands.op.output_count(); ++output) {
    if (!operands.op.has_output(output) || operands.output_count(output) == 0) continue;
    const std::optional<Movement>& movement = operands.op.results()[output].movement;
    if (!movement) throw Undetermined{"its index map depends on data"};
    copies.push_back(move_output(operands, output, *movement));
  }
  return copies.size() == 1 ? copies[0] : in_turn(std::move(copies));
}

}  // namespace shapewright::eval
