// Pools over windows and over whole images, and `MaxUnpool`.
#include "engine/ops/spatial/pooling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/spatial/averaging.h"
#include "engine/ops/spatial/taps.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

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

struct Pooled {
  double value;
  int64_t offset = -1;  // of a maximum
};

struct Pool {
  enum class Kind : uint8_t { maximum, average, norm };
  Kind kind;
  bool counts_padding;
  double power;

  Pooled operator()(const double* image, std::span<const int64_t> offsets) const {
    if (kind == Kind::maximum) {
      Pooled best{-FLT_MAX};  // what ONNX Runtime gives for a window that covers nothing
      for (const int64_t at : offsets) {
        if (at >= 0 && (best.offset < 0 || image[at] > best.value)) best = {image[at], at};
      }
      return best;
    }
    double sum = 0;
    int64_t count = 0;
    for (const int64_t at : offsets) {
      if (at >= 0) sum += kind == Kind::norm ? std::pow(std::abs(image[at]), power) : image[at];
      if (at >= 0 || (counts_padding && at == Taps::kPadding)) ++count;
    }
    return {kind == Kind::norm ? std::pow(sum, 1 / power)
                               : sum / static_cast<double>(std::max<int64_t>(count, 1))};
  }
};

/// The offset of the same element if the first axis were the fastest.
int64_t column_major(int64_t offset, std::span<const int64_t> dims) {
  int64_t result = 0;
  for (auto dim = dims.rbegin(); dim != dims.rend(); offset /= *dim++) result = result * *dim + offset % *dim;
  return result;
}

Body pool_by(Operands& operands, const Pool& pool) {
  const Taps taps(pooled_windows(operands.op));
  const Dims dims = operands.dims(0);
  const bool transposed = operands.op.int_attribute("storage_order", 0) != 0;
  return [=, input = operands.input<double>(0), values = operands.output<double>(0),
          indices = operands.output<int64_t>(1),
          located = operands.scratch<int64_t>(taps.count())](const Buffers& buffers) {
    const std::span offsets(located(buffers), taps.count());
    for (int64_t window = 0; window < taps.windows(); ++window) {
      taps.locate(window, offsets.data());
      for (int64_t plane = 0; plane < dims[0] * dims[1]; ++plane) {
        auto [value, offset] = pool(input(buffers) + plane * taps.image_size(), offsets);
        if (transposed && offset >= 0) offset = column_major(offset, std::span(dims).subspan(2));
        if (values) values(buffers)[plane * taps.windows() + window] = value;
        if (indices) indices(buffers)[plane * taps.windows() + window] = plane * taps.image_size() + offset;
      }
    }
  };
}

template <Pool::Kind Kind>
Body pool_kernel(Operands& operands) {
  const OpContext& op = operands.op;
  return pool_by(operands, {Kind, counts_padding(op), static_cast<double>(op.int_attribute("p", 2))});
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

/// As in ONNX Runtime, the indices are offsets in the output, even if its shape is given.
Body unpool_kernel(Operands& operands) {
  const int64_t count = operands.count(0);
  return [=, size = operands.output_count(), values = operands.input<double>(0),
          indices = operands.input<int64_t>(1, count),
          output = operands.output<double>()](const Buffers& buffers) {
    std::fill_n(output(buffers), size, 0);
    for (int64_t at = 0; at < count; ++at)
      output(buffers)[checked_index(indices(buffers)[at], size, 0)] = values(buffers)[at];
  };
}

}  // namespace

WindowAxes pooled_windows(OpContext& op) {
  if (op.node().op.starts_with("Global")) {
    const Expr size = product(std::span(op.shape(0)).subspan(2));
    return {{size, size, 1, 1, 0, 0, 1}};
  }
  return averaged_axes(op, op.shape(0));
}

WindowAxes averaged_axes(OpContext& op, const Shape& input) {
  WindowAxes axes = pooling_axes(op, input);
  // Before opset 19 and without `ceil_mode`, ONNX Runtime divides by the whole of a window that overhangs.
  if (op.opset() < 19 && op.int_attribute("ceil_mode", 0) == 0) {
    for (WindowAxis& axis : axes) axis.pad_end = axis.reach() + axis.stride;
  }
  return axes;
}

OpList pooling_ops() {
  static constexpr Op kOps[] = {
      {"MaxPool", pool, pool_kernel<Pool::Kind::maximum>},
      {"GlobalMaxPool", global_pool, pool_kernel<Pool::Kind::maximum>},
      {"AveragePool", pool, pool_kernel<Pool::Kind::average>},
      {"GlobalAveragePool", global_pool, pool_kernel<Pool::Kind::average>},
      {"LpPool", pool, pool_kernel<Pool::Kind::norm>},
      {"GlobalLpPool", global_pool, pool_kernel<Pool::Kind::norm>},
      {"MaxUnpool", unpool, unpool_kernel},
      {"com.microsoft.QLinearAveragePool", pool},
      {"com.microsoft.QLinearGlobalAveragePool", global_pool},
  };
  return kOps;
}

}  // namespace shapewright
