// Ops that sample an image at given coordinates or in given boxes.
#include <algorithm>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

void roi_align(OpContext& op) {
  op.set_element(0, op.element(0));
  const Expr boxes = shape_of_rank(op, 1, 2)[0];
  require_shape(op, 1, {boxes, 4});
  require_shape(op, 2, {boxes});
  op.set_shape(0, {boxes, shape_of_rank(op, 0, 4)[1], positive_attribute(op, "output_height", 1),
                   positive_attribute(op, "output_width", 1)});
}

void max_roi_pool(OpContext& op) {
  op.set_element(0, op.element(0));
  const auto pooled = op.ints_attribute("pooled_shape").value_or(std::vector<int64_t>{});
  if (pooled.size() != 2 || std::ranges::min(pooled) < 1) {
    throw CannotRun{"attribute 'pooled_shape' must be two positive sizes"};
  }
  const Expr boxes = shape_of_rank(op, 1, 2)[0];
  require_shape(op, 1, {boxes, 5});
  op.set_shape(0, {boxes, shape_of_rank(op, 0, 4)[1], pooled[0], pooled[1]});
}

void grid_sample(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rank = op.shape(op.has_shape(0) ? 0 : 1, 3, SIZE_MAX).size();
  const Shape image = shape_of_rank(op, 0, rank);
  const Shape grid = shape_of_rank(op, 1, rank);
  op.require_equal(grid.back(), static_cast<int64_t>(rank) - 2, "the coordinates and the image's axes");
  Shape shape{op.require_equal(image[0], grid[0], "the batches of the image and of the grid"), image[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  op.set_shape(0, shape);
}

void affine_grid(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape theta = shape_of_rank(op, 0, 3);
  const auto rank = op.simplify(shape_of_rank(op, 1, 1)[0]).constant();
  const auto axes = rank ? *rank - 2 : theta[1].constant();
  if (!axes) throw Undetermined{"the length of its size is not known"};
  if (*axes != 2 && *axes != 3) throw CannotRun{"its size must have 4 or 5 entries"};
  Shape shape = sizes_operand(op, 1, static_cast<size_t>(*axes) + 2);
  expect_shape(op, 0, {shape[0], *axes, *axes + 1});
  shape.erase(shape.begin() + 1);
  shape.emplace_back(*axes);
  op.set_shape(0, shape);
}

}  // namespace

void add_sampling_ops(OpRegistry& ops) {
  ops.add("RoiAlign", roi_align);
  ops.add("MaxRoiPool", max_roi_pool);
  ops.add("GridSample", grid_sample);
  ops.add("AffineGrid", affine_grid);
  ops.add("GridSample", grid_sample, kMicrosoftDomain);
}

}  // namespace shapewright
