// Fourier transforms, and the windows and filter banks that go with them.
#include <fmt/core.h>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

/// The bins that a real signal's spectrum does not repeat.
Expr distinct_bins(Expr length) { return floor_div(length, 2) + 1; }

/// The length of the transformed axis, which had `extent`.
Expr transformed_length(const OpContext& op, Expr extent, std::optional<Expr> stated) {
  if (op.int_attribute("onesided", 0) == 0) return stated.value_or(extent);
  if (op.int_attribute("inverse", 0) == 0) return distinct_bins(stated.value_or(extent));
  return stated.value_or(2 * max(extent - 1, 0));
}

/// The last axis holds real and imaginary parts.
void fourier_transform(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0, 2, SIZE_MAX);
  const int64_t rank = std::ssize(shape);
  const auto stated_axis = op.opset() < 20   ? op.int_attribute("axis", 1)
                           : op.has_input(2) ? scalar_operand(op, 2)
                                             : Expr(-2);
  if (!stated_axis) throw Undetermined{"its axis is not known"};
  op.require(ge(*stated_axis, -rank) && lt(*stated_axis, rank), [&] {
    return fmt::format("axis {} is out of range for rank {}", to_string(*stated_axis), rank);
  });
  const auto length = op.has_input(1) ? std::optional(size_operand(op, 1)) : std::nullopt;
  op.require(eq(shape.back(), 1) || eq(shape.back(), 2), "its last axis must hold 1 or 2 parts of a number");
  shape.back() = op.int_attribute("onesided", 0) != 0 && op.int_attribute("inverse", 0) != 0 ? 1 : 2;
  for (int64_t axis = 0; axis < rank - 1; ++axis) {
    Expr& extent = shape[static_cast<size_t>(axis)];
    const Expr chosen = eq(*stated_axis, axis) || eq(*stated_axis, axis - rank);
    extent = select(chosen, transformed_length(op, extent, length), extent);
  }
  expect(ne(*stated_axis, -1) && ne(*stated_axis, rank - 1), "the last axis is not a signal");
  op.set_shape(0, shape);
}

void short_time_transform(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape signal = op.has_shape(0) ? op.shape(0, 2, 3) : op.fresh_shape(2, Freshness::unknown);
  if (!op.has_input(2) && !op.has_input(3)) throw CannotRun{"it has neither a window nor a frame_length"};
  const Expr step = size_operand(op, 1);
  const Expr frame = op.has_input(2) ? shape_of_rank(op, 2, 1)[0] : size_operand(op, 3);
  op.require(gt(step, 0), "its frame_step is 0");
  op.require(le(frame, signal[1]), [&] {
    return fmt::format("a frame of {} is longer than a signal of {}", to_string(frame), to_string(signal[1]));
  });
  const Expr frames = if_exact_in_float(op, signal[1], floor_div(signal[1] - frame, step) + 1);
  op.set_shape(0,
               {signal[0], frames, op.int_attribute("onesided", 1) != 0 ? distinct_bins(frame) : frame, 2});
}

ElementType stated_element(const OpContext& op) {
  return element_attribute(op, "output_datatype", ElementType::float32);
}

}  // namespace

void add_signal_ops(OpRegistry& ops) {
  ops.add("DFT", fourier_transform);
  ops.add("STFT", short_time_transform);
  ops.add_all({"BlackmanWindow", "HammingWindow", "HannWindow"},
              [](OpContext& op) { op.set_tensor(0, stated_element(op), {size_operand(op, 0)}); });
  ops.add("MelWeightMatrix", [](OpContext& op) {
    op.set_tensor(0, stated_element(op), {distinct_bins(size_operand(op, 1)), size_operand(op, 0)});
  });
}

}  // namespace shapewright
