// Rearrangements that no single index map describes: blocks, triangles, reversed prefixes, one-hot rows.
#include "engine/ops/movement/rearrangement.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

int64_t block_size(const OpContext& op) { return positive_attribute(op, "blocksize"); }
bool is_depth_first(const OpContext& op) { return choice_attribute(op, "mode", {"DCR", "CRD"}) == 0; }

Expr divide_evenly(OpContext& op, Expr size, Expr divisor) {
  op.require(eq(floor_mod(size, divisor), 0),
             [&] { return fmt::format("{} is no multiple of {}", to_string(size), to_string(divisor)); });
  return floor_div(size, divisor);
}

void depth_to_space(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape input = shape_of_rank(op, 0, 4);
  const Expr block = block_size(op);
  op.set_shape(0, {input[0], divide_evenly(op, input[1], block * block), input[2] * block, input[3] * block});
}

void space_to_depth(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape input = shape_of_rank(op, 0, 4);
  const Expr block = block_size(op);
  op.set_shape(0, {input[0], input[1] * block * block, divide_evenly(op, input[2], block),
                   divide_evenly(op, input[3], block)});
}

/// Reads the input as a tensor of `view`, with its axes in this order.
Body permuted(Operands& operands, const Dims& view, std::initializer_list<size_t> order) {
  const Dims view_strides = strides_of(view);
  Dims dims;
  Dims strides;
  for (const size_t axis : order) {
    dims.push_back(view[axis]);
    strides.push_back(view_strides[axis]);
  }
  return strided_copy(operands, 0, 0, dims, strides);
}

Body depth_to_space_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t block = block_size(operands.op);
  const int64_t channels = operands.output_dims()[1];
  if (is_depth_first(operands.op))
    return permuted(operands, {dims[0], block, block, channels, dims[2], dims[3]}, {0, 3, 4, 1, 5, 2});
  return permuted(operands, {dims[0], channels, block, block, dims[2], dims[3]}, {0, 1, 4, 2, 5, 3});
}

Body space_to_depth_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t block = block_size(operands.op);
  const Dims view{dims[0], dims[1], dims[2] / block, block, dims[3] / block, block};
  if (is_depth_first(operands.op)) return permuted(operands, view, {0, 3, 5, 1, 2, 4});
  return permuted(operands, view, {0, 1, 3, 5, 2, 4});
}

void trilu(OpContext& op) {
  like_first_input(op);
  const size_t rank = op.shape(0, 2, SIZE_MAX).size();
  const bool upper = keeps_upper(op);
  const auto data = small_input(op, 0);
  if (!data) return;
  const auto diagonal = op.has_input(1) ? op.integers(1) : Shape{0};
  if (!diagonal || diagonal->size() != 1) return;
  fill_contents(op, op.shape(0), [&](const Index& index) {
    const Expr kept = (upper ? ge : le)(index[rank - 1] - index[rank - 2], diagonal->front());
    return choose(Element::integer(kept), data->at(index), Element::integer(0));
  });
}

Body trilu_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const bool upper = keeps_upper(operands.op);
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, width = operands.width(), rows = dims.end()[-2], columns = dims.back(),
          lines = volume(dims) / dims.back(),
          diagonal = operands.optional_input<int64_t>(1, 1)](const Buffers& buffers) {
    const int64_t shift = std::clamp(diagonal ? *diagonal(buffers) : 0, -rows, columns);
    std::fill_n(output(buffers), lines * columns * width, std::byte{});
    for (int64_t line = 0; line < lines; ++line) {
      const int64_t edge = std::clamp<int64_t>(line % rows + shift + (upper ? 0 : 1), 0, columns);
      const int64_t at = (line * columns + (upper ? edge : 0)) * width;
      copy_elements(output(buffers) + at, input(buffers) + at, width, upper ? columns - edge : edge);
    }
  };
}

size_t time_axis(const OpContext& op) {
  const int64_t batch_axis = op.int_attribute("batch_axis", 1);
  if ((batch_axis != 0 && batch_axis != 1) || op.int_attribute("time_axis", 0) != 1 - batch_axis) {
    throw CannotRun{"of batch_axis and time_axis, one must be 0 and the other 1"};
  }
  return batch_axis == 0 ? 1 : 0;
}

void reverse_sequence(OpContext& op) {
  like_first_input(op);
  const size_t batch_axis = 1 - time_axis(op);
  require_shape(op, 1, {op.shape(0, 2, SIZE_MAX)[batch_axis]});
}

Body reverse_sequence_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  return
      [=, size = volume(dims, 2) * operands.width(), lines = Lines({dims.data(), 2}, time_axis(operands.op)),
       lengths = operands.input<int64_t>(1)](const Buffers& buffers) {
        for (int64_t line = 0; line < lines.count(); ++line) {
          const int64_t length = lengths(buffers)[line];
          if (length < 0 || length > lines.extent)
            throw CannotRun{fmt::format("a sequence length of {} is outside [0, {}]", length, lines.extent)};
          const auto place = [&](int64_t time) { return (lines.start(line) + time * lines.inner) * size; };
          for (int64_t time = 0; time < lines.extent; ++time) {
            copy_elements(output(buffers) + place(time),
                          input(buffers) + place(time < length ? length - 1 - time : time), size);
          }
        }
      };
}

size_t one_hot_axis(const OpContext& op) { return axis_attribute(op, -1, op.shape(0).size() + 1); }

/// The depth may be a float, which is rounded down.
Expr one_hot_depth(OpContext& op) {
  const auto elements = op.elements(1);
  if (elements && elements->size() != 1) throw CannotRun{"its depth must be one number"};
  if (!elements || !elements->front().known()) return op.fresh_size(Freshness::data, 1);
  const Expr depth = floor_div(elements->front().numerator, elements->front().denominator);
  op.require(gt(depth, 0), "its depth is not positive");
  return depth;
}

void one_hot(OpContext& op) {
  op.set_element(0, op.element(2));
  expect_shape(op, 2, {2});
  Shape shape = op.shape(0);
  const size_t axis = one_hot_axis(op);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), one_hot_depth(op));
  op.set_shape(0, shape);
}

/// An index outside [-depth, depth) turns nothing on.
Body one_hot_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const Lines lines(dims, one_hot_axis(operands.op));
  operands.require_count(2, 2);
  const auto values = operands.raw_input(2);
  const auto output = operands.raw_output();
  return [=, width = operands.width(),
          indices = operands.input<int64_t>(0, lines.count())](const Buffers& buffers) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      const int64_t index = indices(buffers)[line];
      for (int64_t position = 0; position < lines.extent; ++position) {
        const bool on = index == position || index == position - lines.extent;
        copy_elements(output(buffers) + (lines.start(line) + position * lines.inner) * width,
                      values(buffers) + (on ? width : 0), width);
      }
    }
  };
}

}  // namespace

OpList rearrangement_ops() {
  static constexpr Op kOps[] = {
      {"DepthToSpace", depth_to_space, depth_to_space_kernel, Trait::moves_elements, Accepts::fixed_width},
      {"SpaceToDepth", space_to_depth, space_to_depth_kernel, Trait::moves_elements, Accepts::fixed_width},
      {"Trilu", trilu, trilu_kernel, Trait::moves_elements, Accepts::fixed_width},
      {"ReverseSequence", reverse_sequence, reverse_sequence_kernel, Trait::none, Accepts::fixed_width},
      {"OneHot", one_hot, one_hot_kernel, Trait::moves_elements, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
