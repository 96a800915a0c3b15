// Convolutions: plain, quantised, transposed and deformable, and `Col2Im`, which undoes their unfolding.
#include <fmt/core.h>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {
namespace {

/// The rank that the input and the weights share, from whichever tells it.
size_t convolution_rank(const OpContext& op, size_t weights) {
  const auto stated = static_cast<size_t>(list_length(op, "kernel_shape"));
  if (!op.has_shape(0) && !op.has_shape(weights) && stated > 0) return stated + 2;
  return op.shape(op.has_shape(weights) ? weights : 0, 3, SIZE_MAX).size();
}

void require_whole_groups(OpContext& op, Expr channels, int64_t groups) {
  op.require(eq(floor_mod(channels, groups), 0), [&] {
    return fmt::format("{} channels do not divide into {} groups", to_string(channels), groups);
  });
}

/// `bias_input` may be past the node's inputs.
void convolve(OpContext& op, ElementType element, size_t weights_input, size_t bias_input) {
  op.set_element(0, element);
  const bool channels_last = op.int_attribute("channels_last", 0) != 0;
  const size_t rank = convolution_rank(op, weights_input);
  const Shape input = to_channels_first(shape_of_rank(op, 0, rank), channels_last);
  const Shape weights = shape_of_rank(op, weights_input, rank);
  const int64_t groups = positive_attribute(op, "group", 1);
  op.require_equal(input[1], weights[1] * groups, "the channels of the input and of the weights");
  require_whole_groups(op, weights[0], groups);
  expect_shape(op, bias_input, {weights[0]});
  const Shape output = windowed_shape(input[0], weights[0], convolution_axes(op, input, weights));
  op.set_shape(0, from_channels_first(output, channels_last));
}

void transposed_convolution(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rank = convolution_rank(op, 1);
  const Shape input = shape_of_rank(op, 0, rank);
  const Shape weights = shape_of_rank(op, 1, rank);
  const int64_t groups = positive_attribute(op, "group", 1);
  op.require_equal(input[1], weights[0], "the channels of the input and of the weights");
  require_whole_groups(op, input[1], groups);
  expect_shape(op, 2, {weights[1] * groups});
  op.set_shape(
      0, windowed_shape(input[0], weights[1] * groups, transposed_convolution_axes(op, input, weights)));
}

void columns_to_image(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape columns = shape_of_rank(op, 0, 3);
  const auto rank = op.shape(1, 1, 1)[0].constant();
  if (!rank || *rank > kLargestContents) throw Undetermined{"the length of its image_shape is not known"};
  const Shape image = sizes_operand(op, 1, static_cast<size_t>(*rank));
  const Shape block = sizes_operand(op, 2, image.size());
  Expr blocks = 1;
  for (const WindowAxis& axis : stated_axes(op, image, block)) {
    blocks *= floor_div(axis.input + axis.pad_begin + axis.pad_end - axis.reach(), axis.stride) + 1;
  }
  expect(eq(blocks, columns[2]), "the number of columns is not the number of blocks in the image");
  op.require(gt(product(block), 0), "a block is empty");
  Shape shape{columns[0], floor_div(columns[1], product(block))};
  shape.insert(shape.end(), image.begin(), image.end());
  op.set_shape(0, shape);
}

/// The state is the samples before the input that the kernel reaches back to.
void causal_convolution(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_element(1, op.element(0));
  const Shape input = shape_of_rank(op, 0, 3);
  op.set_shape(0, input);
  const Expr taps = shape_of_rank(op, 1, 3)[2];
  expect(gt(taps, 0), "its kernel is empty");
  const Shape state{input[0], input[1], max(taps - 1, 0) * positive_attribute(op, "dilation", 1)};
  expect_shape(op, 1, {input[1], 1, taps});
  expect_shape(op, 2, {input[1]});
  expect_shape(op, 3, state);
  op.set_shape(1, state);
}

}  // namespace

void add_convolution_ops(OpRegistry& ops) {
  const auto plain = [](OpContext& op) { convolve(op, op.element(0), 1, 2); };
  const auto quantised = [](OpContext& op) { convolve(op, op.element(7), 3, 8); };
  ops.add("Conv", plain);
  ops.add("ConvInteger", [](OpContext& op) { convolve(op, ElementType::int32, 1, SIZE_MAX); });
  ops.add("QLinearConv", quantised);
  ops.add("DeformConv", [](OpContext& op) { convolve(op, op.element(0), 1, 3); });
  ops.add("ConvTranspose", transposed_convolution);
  ops.add("CausalConvWithState", causal_convolution);
  ops.add("Col2Im", columns_to_image);
  ops.add("FusedConv", plain, kMicrosoftDomain);
  ops.add("QLinearConv", quantised, kMicrosoftDomain);
}

}  // namespace shapewright
