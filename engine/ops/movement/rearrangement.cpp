// Rearrangements that no single index map describes: blocks, centred crops, reversed prefixes, one-hot rows.
#include <fmt/core.h>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

Expr divide_evenly(OpContext& op, Expr size, Expr divisor) {
  op.require(eq(floor_mod(size, divisor), 0),
             [&] { return fmt::format("{} is no multiple of {}", to_string(size), to_string(divisor)); });
  return floor_div(size, divisor);
}

void depth_to_space(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape input = shape_of_rank(op, 0, 4);
  const Expr block = positive_attribute(op, "blocksize");
  op.set_shape(0, {input[0], divide_evenly(op, input[1], block * block), input[2] * block, input[3] * block});
}

void space_to_depth(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape input = shape_of_rank(op, 0, 4);
  const Expr block = positive_attribute(op, "blocksize");
  op.set_shape(0, {input[0], input[1] * block * block, divide_evenly(op, input[2], block),
                   divide_evenly(op, input[3], block)});
}

void center_crop_pad(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0);
  const auto axes = op.ints_attribute("axes");
  const Shape sizes = sizes_operand(op, 1, axes ? axes->size() : shape.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    shape[axes ? OpContext::axis((*axes)[index], shape.size()) : index] = sizes[index];
  }
  op.set_shape(0, shape);
}

void reverse_sequence(OpContext& op) {
  like_first_input(op);
  const int64_t batch_axis = op.int_attribute("batch_axis", 1);
  if ((batch_axis != 0 && batch_axis != 1) || op.int_attribute("time_axis", 0) != 1 - batch_axis) {
    throw CannotRun{"of batch_axis and time_axis, one must be 0 and the other 1"};
  }
  require_shape(op, 1, {op.shape(0, 2, SIZE_MAX)[static_cast<size_t>(batch_axis)]});
}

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
  const size_t axis = OpContext::axis(op.int_attribute("axis", -1), shape.size() + 1);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), one_hot_depth(op));
  op.set_shape(0, shape);
}

}  // namespace

void add_rearrangement_ops(OpRegistry& ops) {
  ops.add("DepthToSpace", depth_to_space);
  ops.add("SpaceToDepth", space_to_depth);
  ops.add("CenterCropPad", center_crop_pad);
  ops.add("ReverseSequence", reverse_sequence);
  ops.add("OneHot", one_hot);
}

}  // namespace shapewright
