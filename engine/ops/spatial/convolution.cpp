// Convolutions: plain, quantised, transposed, deformable and causal, and `Col2Im`.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/spatial/sliding_window.h"
#include "engine/ops/spatial/taps.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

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
  const int64_t groups = convolution_groups(op);
  op.require_equal(input[1], weights[1] * groups, "the channels of the input and of the weights");
  require_whole_groups(op, weights[0], groups);
  expect_shape(op, bias_input, {weights[0]});
  const Shape output = windowed_shape(input[0], weights[0], convolution_axes(op, input, weights));
  op.set_shape(0, from_channels_first(output, channels_last));
}

void convolution(OpContext& op) { convolve(op, op.element(0), 1, 2); }
void quantized_convolution(OpContext& op) { convolve(op, op.element(7), 3, 8); }

/// Input `index` less its zero point, which is input `index + 2`: one in all, or one for each of `blocks`.
struct Centered {
  Centered(Operands& operands, size_t index, int64_t block_count) : given(operands.input<double>(index)) {
    if (!operands.op.node().is("ConvInteger") || !operands.op.has_input(index + 2)) return;
    count = operands.count(index);
    blocks = operands.count(index + 2) == 1 ? 1 : block_count;
    zeros = operands.input<double>(index + 2, blocks);
    shifted = operands.scratch<double>(count);
  }

  const double* operator()(const Buffers& buffers) const {
    if (!zeros) return given(buffers);
    for (int64_t index = 0; index < count; ++index) {
      shifted(buffers)[index] = given(buffers)[index] - zeros(buffers)[index / (count / blocks)];
    }
    return shifted(buffers);
  }

  Slot<const double> given;
  Slot<const double> zeros;
  Slot<double> shifted;
  int64_t count = 0;
  int64_t blocks = 1;
};

Body convolution_kernel(Operands& operands) {
  ConcreteContext& op = operands.op;
  const Taps taps(convolution_axes(op, op.shape(0), op.shape(1)));
  const int64_t groups = convolution_groups(op);
  const int64_t batch = operands.dims(0)[0];
  const int64_t filters = operands.dims(1)[0];
  const int64_t channels = operands.dims(1)[1];  // of one group
  const int64_t patch_size = channels * taps.count();
  const auto bias = op.node().is("Conv") ? operands.optional_input<double>(2, filters) : Slot<const double>{};
  return [=, input = Centered(operands, 0, 1), weights = Centered(operands, 1, filters),
          output = operands.output<double>(), located = operands.scratch<int64_t>(taps.count()),
          patches = operands.scratch<double>(patch_size)](const Buffers& buffers) {
    const double* in = input(buffers);
    const double* all_weights = weights(buffers);
    const std::span offsets(located(buffers), taps.count());
    double* patch = patches(buffers);
    for (int64_t window = 0; window < taps.windows(); ++window) {
      taps.locate(window, offsets.data());
      for (int64_t group = 0; group < batch * groups; ++group) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          const double* image = in + (group * channels + channel) * taps.image_size();
          std::ranges::transform(offsets, patch + channel * taps.count(),
                                 [&](int64_t at) { return at < 0 ? 0 : image[at]; });
        }
        for (int64_t plane = group * (filters / groups); plane < (group + 1) * (filters / groups); ++plane) {
          const double* filter = all_weights + plane % filters * patch_size;
          double sum = bias ? bias(buffers)[plane % filters] : 0;
          for (int64_t at = 0; at < patch_size; ++at) sum += filter[at] * patch[at];
          output(buffers)[plane * taps.windows() + window] = sum;
        }
      }
    }
  };
}

void transposed_convolution(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rank = convolution_rank(op, 1);
  const Shape input = shape_of_rank(op, 0, rank);
  const Shape weights = shape_of_rank(op, 1, rank);
  const int64_t groups = convolution_groups(op);
  op.require_equal(input[1], weights[0], "the channels of the input and of the weights");
  require_whole_groups(op, input[1], groups);
  expect_shape(op, 2, {weights[1] * groups});
  op.set_shape(
      0, windowed_shape(input[0], weights[1] * groups, transposed_convolution_axes(op, input, weights)));
}

/// Adds `scale` times each of `values`, which are `step` apart, to the image at its tap.
void spread(std::span<const int64_t> offsets, const double* values, int64_t step, double scale,
            double* image) {
  for (int64_t tap = 0; const int64_t at : offsets) {
    if (at >= 0) image[at] += scale * values[tap * step];
    ++tap;
  }
}

Body transposed_convolution_kernel(Operands& operands) {
  ConcreteContext& op = operands.op;
  const Taps taps(transposed_convolution_axes(op, op.shape(0), op.shape(1)), true);
  const int64_t groups = convolution_groups(op);
  const int64_t batch = operands.dims(0)[0];
  const int64_t channels = operands.dims(1)[0];
  const int64_t filters = operands.dims(1)[1];  // of one group
  return [=, input = operands.input<double>(0), weights = operands.input<double>(1),
          bias = operands.optional_input<double>(2, groups * filters), output = operands.output<double>(),
          located = operands.scratch<int64_t>(taps.count())](const Buffers& buffers) {
    double* out = output(buffers);
    for (int64_t plane = 0; plane < batch * groups * filters; ++plane) {
      std::fill_n(out + plane * taps.image_size(), taps.image_size(),
                  bias ? bias(buffers)[plane % (groups * filters)] : 0);
    }
    const std::span offsets(located(buffers), taps.count());
    for (int64_t window = 0; window < taps.windows(); ++window) {
      taps.locate(window, offsets.data());
      for (int64_t plane = 0; plane < batch * channels; ++plane) {
        const double value = input(buffers)[plane * taps.windows() + window];
        const double* filter = weights(buffers) + plane % channels * filters * taps.count();
        double* images = out + plane / (channels / groups) * filters * taps.image_size();
        for (int64_t index = 0; index < filters; ++index) {
          spread(offsets, filter + index * taps.count(), 1, value, images + index * taps.image_size());
        }
      }
    }
  };
}

Expr block_count(const WindowAxis& axis) {
  return floor_div(axis.input + axis.pad_begin + axis.pad_end - axis.reach(), axis.stride) + 1;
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
    blocks *= block_count(axis);
  }
  expect(eq(blocks, columns[2]), "the number of columns is not the number of blocks in the image");
  op.require(gt(product(block), 0), "a block is empty");
  Shape shape{columns[0], floor_div(columns[1], product(block))};
  shape.insert(shape.end(), image.begin(), image.end());
  op.set_shape(0, shape);
}

Body columns_to_image_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const Dims block = operands.integer_parameters(2);
  WindowAxes axes =
      stated_axes(operands.op, Shape(dims.begin() + 2, dims.end()), Shape(block.begin(), block.end()));
  for (WindowAxis& axis : axes) axis.output = max(block_count(axis), 0);
  const Taps taps(axes);
  const int64_t planes = dims[0] * dims[1];
  return [=, input = operands.input<double>(0, volume(Dims{planes, taps.count(), taps.windows()})),
          output = operands.output<double>(),
          located = operands.scratch<int64_t>(taps.count())](const Buffers& buffers) {
    std::fill_n(output(buffers), planes * taps.image_size(), 0);
    const std::span offsets(located(buffers), taps.count());
    for (int64_t window = 0; window < taps.windows(); ++window) {
      taps.locate(window, offsets.data());
      for (int64_t plane = 0; plane < planes; ++plane) {
        spread(offsets, input(buffers) + plane * taps.count() * taps.windows() + window, taps.windows(), 1,
               output(buffers) + plane * taps.image_size());
      }
    }
  };
}

int64_t causal_dilation(const OpContext& op) { return positive_attribute(op, "dilation", 1); }

/// The state is the samples before the input that the kernel reaches back to.
void causal_convolution(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_element(1, op.element(0));
  const Shape input = shape_of_rank(op, 0, 3);
  op.set_shape(0, input);
  const Expr taps = shape_of_rank(op, 1, 3)[2];
  expect(gt(taps, 0), "its kernel is empty");
  const Shape state{input[0], input[1], max(taps - 1, 0) * causal_dilation(op)};
  expect_shape(op, 1, {input[1], 1, taps});
  expect_shape(op, 2, {input[1]});
  expect_shape(op, 3, state);
  op.set_shape(1, state);
}

Body causal_convolution_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const int64_t rows = dims[0] * dims[1];
  const int64_t length = dims[2];
  const int64_t taps = operands.dims(1)[2];
  const int64_t dilation = causal_dilation(operands.op);
  const int64_t history = (taps - 1) * dilation;
  return [=, activates = choice_attribute(operands.op, "activation", {"none", "silu", "swish"}) != 0,
          input = operands.input<double>(0), weights = operands.input<double>(1),
          bias = operands.optional_input<double>(2, dims[1]),
          past = operands.optional_input<double>(3, rows * history), output = operands.output<double>(0),
          present = operands.output<double>(1)](const Buffers& buffers) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t channel = row % dims[1];
      const auto sample = [&](int64_t at) {
        if (at >= history) return input(buffers)[row * length + at - history];
        return past ? past(buffers)[row * history + at] : 0;
      };
      for (int64_t at = 0; output && at < length; ++at) {
        double sum = bias ? bias(buffers)[channel] : 0;
        for (int64_t tap = 0; tap < taps; ++tap)
          sum += weights(buffers)[channel * taps + tap] * sample(at + tap * dilation);
        output(buffers)[row * length + at] = activates ? sum * sigmoid(sum) : sum;
      }
      for (int64_t at = 0; present && at < history; ++at)
        present(buffers)[row * history + at] = sample(length + at);
    }
  };
}

}  // namespace

int64_t convolution_groups(const OpContext& op) { return positive_attribute(op, "group", 1); }

OpList convolution_ops() {
  static constexpr Op kOps[] = {
      {"Conv", convolution, convolution_kernel},
      {"ConvInteger", [](OpContext& op) { convolve(op, ElementType::int32, 1, SIZE_MAX); },
       convolution_kernel},
      {"QLinearConv", quantized_convolution},
      {"DeformConv", [](OpContext& op) { convolve(op, op.element(0), 1, 3); }},
      {"ConvTranspose", transposed_convolution, transposed_convolution_kernel},
      {"Col2Im", columns_to_image, columns_to_image_kernel},
      {"CausalConvWithState", causal_convolution, causal_convolution_kernel},
      {"com.microsoft.FusedConv", convolution},
      {"com.microsoft.QLinearConv", quantized_convolution},
  };
  return kOps;
}

}  // namespace shapewright
