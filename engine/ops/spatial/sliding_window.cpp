#include "engine/ops/spatial/sliding_window.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/error.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };

AutoPad auto_pad_of(const OpContext& op) {
  const std::string name = op.string_attribute("auto_pad", "NOTSET");
  if (name == "NOTSET" || name.empty()) return AutoPad::none;
  if (name == "VALID") return AutoPad::valid;
  if (name == "SAME_UPPER") return AutoPad::same_upper;
  if (name == "SAME_LOWER") return AutoPad::same_lower;
  throw CannotRun{fmt::format("auto_pad '{}' is not known", printable(name))};
}

bool is_same(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

/// A list of `count` integers of at least `least`, which is also their default unless it is negative.
std::vector<int64_t> list_attribute(const OpContext& op, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = op.ints_attribute(name).value_or(std::vector<int64_t>{});
  if (values.empty()) values.resize(count, std::max<int64_t>(least, 0));
  if (values.size() != count) {
    throw CannotRun{
        fmt::format("attribute '{}' has {} entries, but must have {}", name, values.size(), count)};
  }
  for (const int64_t value : values) {
    if (value < least) throw CannotRun{fmt::format("attribute '{}' has an entry of {}", name, value)};
  }
  return values;
}

std::span<const Expr> spatial(const Shape& shape) { return std::span(shape).subspan(2); }

void split_padding(WindowAxis& axis, Expr total, bool more_at_end) {
  axis.pad_begin = trunc_div(more_at_end ? total : total + 1, 2);
  axis.pad_end = total - axis.pad_begin;
}

/// The stated axes, without the pads that `auto_pad` overrides.
WindowAxes axes_under(const OpContext& op, AutoPad mode, const Shape& input, std::span<const Expr> kernel) {
  WindowAxes axes = stated_axes(op, spatial(input), kernel);
  if (mode == AutoPad::none) return axes;
  for (WindowAxis& axis : axes) axis.pad_begin = axis.pad_end = 0;
  return axes;
}

Shape kernel_of_weights(OpContext& op, const Shape& weights) {
  Shape kernel(spatial(weights).begin(), spatial(weights).end());
  if (op.ints_attribute("kernel_shape").value_or(std::vector<int64_t>{}).empty()) return kernel;
  const std::vector<int64_t> stated = list_attribute(op, "kernel_shape", kernel.size(), 1);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    kernel[axis] = op.require_equal(kernel[axis], stated[axis], "the weights and kernel_shape");
  }
  return kernel;
}

std::string too_short(const WindowAxis& axis) {
  return fmt::format("a window of {} does not fit an axis of {} with pads of {} and {}",
                     to_string(axis.reach()), to_string(axis.input), to_string(axis.pad_begin),
                     to_string(axis.pad_end));
}

/// `slack / stride + 1` with C's division, by which a window that overhangs by less than a stride counts.
Expr truncated_count(OpContext& op, Expr slack, int64_t stride) {
  const Expr fitting = floor_div(slack, stride) + 1;
  if (stride == 1 || op.proves(ge(slack, 0))) return fitting;
  if (op.proves(gt(slack, -stride))) return max(fitting, 1);
  if (stride == 2 && op.proves(ge(slack, -2))) return select(eq(slack, -1), 1, fitting);
  return trunc_div(slack, stride) + 1;
}

void count_pooled(OpContext& op, WindowAxis& axis, AutoPad mode, bool round_up) {
  Expr padding = axis.pad_begin + axis.pad_end;
  if (is_same(mode)) {
    // ONNX Runtime pads as if there were no dilation.
    padding = (ceil_div(axis.input, axis.stride) - 1) * axis.stride + axis.kernel - axis.input;
    split_padding(axis, padding, mode == AutoPad::same_upper);
  }
  const Expr slack = axis.input + padding - axis.reach();
  if (round_up) {
    // A last window that would start past the input is dropped.
    const Expr excess = is_same(mode) ? 0 : max(axis.pad_end + axis.stride - axis.reach(), 0);
    axis.output = if_exact_in_float(op, slack, ceil_div(slack - excess, axis.stride) + 1);
  } else if (is_same(mode) && axis.reach() == axis.kernel) {
    axis.output = ceil_div(axis.input, axis.stride);
  } else {
    axis.output = truncated_count(op, slack, axis.stride);
  }
  op.require(round_up ? ge(axis.output, 0) : gt(slack, -2 * Expr(axis.stride)),
             [&] { return too_short(axis); });
}

}  // namespace

WindowAxes stated_axes(const OpContext& op, std::span<const Expr> extents, std::span<const Expr> kernel) {
  const size_t rank = extents.size();
  if (kernel.size() != rank) {
    throw CannotRun{
        fmt::format("a kernel of {} does not fit the axes {}", to_string(kernel), to_string(extents))};
  }
  const auto strides = list_attribute(op, "strides", rank, 1);
  const auto dilations = list_attribute(op, "dilations", rank, 1);
  const auto pads = list_attribute(op, "pads", 2 * rank, kInt64Min);
  WindowAxes axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    axes.push_back(
        {extents[axis], kernel[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis], 0});
  }
  return axes;
}

Shape stated_kernel(const OpContext& op) {
  const size_t rank = op.ints_attribute("kernel_shape").value_or(std::vector<int64_t>{}).size();
  if (rank == 0) throw CannotRun{"attribute 'kernel_shape' is missing"};
  const std::vector<int64_t> kernel = list_attribute(op, "kernel_shape", rank, 1);
  return {kernel.begin(), kernel.end()};
}

WindowAxes convolution_axes(OpContext& op, const Shape& input, const Shape& weights) {
  const AutoPad mode = auto_pad_of(op);
  WindowAxes axes = axes_under(op, mode, input, kernel_of_weights(op, weights));
  for (WindowAxis& axis : axes) {
    if (is_same(mode)) {
      axis.output = ceil_div(axis.input, axis.stride);
      const Expr needed = (axis.output - 1) * axis.stride + axis.reach() - axis.input;
      // Where the windows leave some of the input over, ONNX Runtime skips all but one element of it.
      split_padding(axis, select(lt(needed, 0), needed + 1, needed), mode == AutoPad::same_upper);
    } else {
      axis.output = floor_div(axis.input + axis.pad_begin + axis.pad_end - axis.reach(), axis.stride) + 1;
    }
    op.require(gt(axis.output, 0), [&] { return too_short(axis); });
  }
  return axes;
}

WindowAxes transposed_convolution_axes(OpContext& op, const Shape& input, const Shape& weights) {
  const AutoPad mode = auto_pad_of(op);
  WindowAxes axes = axes_under(op, mode, input, kernel_of_weights(op, weights));
  const auto extra = list_attribute(op, "output_padding", axes.size(), 0);
  auto wanted = op.ints_attribute("output_shape").value_or(std::vector<int64_t>{});
  if (wanted.size() == axes.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != axes.size()) {
    throw CannotRun{fmt::format("attribute 'output_shape' must have {} entries", axes.size())};
  }
  for (size_t index = 0; index < axes.size(); ++index) {
    WindowAxis& axis = axes[index];
    const Expr whole = (axis.input - 1) * axis.stride + axis.reach() + extra[index];
    if (wanted.empty() && !is_same(mode)) {
      axis.output = whole - axis.pad_begin - axis.pad_end;
    } else {
      axis.output = wanted.empty() ? min(axis.input * axis.stride, whole) : wanted[index];
      split_padding(axis, max(whole - axis.output, 0), mode == AutoPad::same_upper);
    }
    op.require(gt(axis.output, 0), [&] {
      return fmt::format("an axis of {} would become {}", to_string(axis.input), to_string(axis.output));
    });
  }
  return axes;
}

WindowAxes pooling_axes(OpContext& op, const Shape& input) {
  const AutoPad mode = auto_pad_of(op);
  WindowAxes axes = axes_under(op, mode, input, stated_kernel(op));
  for (WindowAxis& axis : axes) {
    op.require(lt(axis.pad_begin, axis.reach()) && lt(axis.pad_end, axis.reach()),
               "a pad is as long as the window");
    count_pooled(op, axis, mode, op.int_attribute("ceil_mode", 0) == 1);
  }
  return axes;
}

Shape windowed_shape(Expr batch, Expr channels, const WindowAxes& axes) {
  Shape shape{batch, channels};
  for (const WindowAxis& axis : axes) shape.push_back(axis.output);
  return shape;
}

Shape to_channels_first(Shape shape, bool channels_last) {
  if (channels_last) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

Shape from_channels_first(Shape shape, bool channels_last) {
  if (channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

}  // namespace shapewright
