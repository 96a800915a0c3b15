// Pools over windows and over whole images, and `MaxUnpool`.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {
namespace {

bool has_channels_last(const OpContext& op) { return op.int_attribute("channels_last", 0) != 0; }

/// Only an empty batch may have empty images. Where the batch may be empty, that teaches nothing of use.
void require_images(OpContext& op, const Shape& input) {
  if (!op.proves(gt(input[0], 0))) return;
  for (const Expr size : input) {
    op.require(gt(size, 0),
               [&] { return fmt::format("cannot pool the empty images of {}", to_string(input)); });
  }
}

void pool(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_element(1, ElementType::int64);
  const bool channels_last = has_channels_last(op);
  const Shape input = to_channels_first(shape_of_rank(op, 0, stated_kernel(op).size() + 2), channels_last);
  if (op.node().domain.empty()) require_images(op, input);
  const Shape output =
      from_channels_first(windowed_shape(input[0], input[1], pooling_axes(op, input)), channels_last);
  op.set_shape(0, output);
  op.set_shape(1, output);
}

void global_pool(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = to_channels_first(op.shape(0, 3, SIZE_MAX), has_channels_last(op));
  if (op.node().domain.empty()) require_images(op, shape);
  std::fill(shape.begin() + 2, shape.end(), 1);
  op.set_shape(0, from_channels_first(shape, has_channels_last(op)));
}

void unpool(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape kernel = stated_kernel(op);
  const Shape input = shape_of_rank(op, 0, kernel.size() + 2);
  require_shape(op, 1, input);
  if (op.has_input(2)) return op.set_shape(0, sizes_operand(op, 2, input.size()));
  WindowAxes axes = stated_axes(op, std::span(input).subspan(2), kernel);
  for (WindowAxis& axis : axes) {
    axis.output = (axis.input - 1) * axis.stride + axis.kernel - axis.pad_begin - axis.pad_end;
    op.require(ge(axis.output, 0), "its pads are longer than its output");
  }
  op.set_shape(0, windowed_shape(input[0], input[1], axes));
}

}  // namespace

void add_pooling_ops(OpRegistry& ops) {
  ops.add_all({"AveragePool", "LpPool", "MaxPool"}, pool);
  ops.add_all({"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool);
  ops.add("MaxUnpool", unpool);
  ops.add("QLinearAveragePool", pool, kMicrosoftDomain);
  ops.add("QLinearGlobalAveragePool", global_pool, kMicrosoftDomain);
}

}  // namespace shapewright
