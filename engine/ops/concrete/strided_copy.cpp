#include "engine/ops/concrete/strided_copy.h"

namespace shapewright::eval {
namespace {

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
  return [=, walk = Walk(dims, {strides}), width = operands.width()](const Buffers& buffers) {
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
