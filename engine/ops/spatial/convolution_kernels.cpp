// Convolutions, as plain loops over the taps of each window.
#include <algorithm>

#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/spatial/taps.h"

namespace shapewright::eval {
namespace {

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

Body convolve(Operands& operands) {
  ConcreteContext& op = operands.op;
  const Taps taps(convolution_axes(op, op.shape(0), op.shape(1)));
  const int64_t groups = op.int_attribute("group", 1);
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

/// Adds `scale` times each of `values`, which are `step` apart, to the image at its tap.
void spread(std::span<const int64_t> offsets, const double* values, int64_t step, double scale,
            double* image) {
  for (int64_t tap = 0; const int64_t at : offsets) {
    if (at >= 0) image[at] += scale * values[tap * step];
    ++tap;
  }
}

Body convolve_transposed(Operands& operands) {
  ConcreteContext& op = operands.op;
  const Taps taps(transposed_convolution_axes(op, op.shape(0), op.shape(1)), true);
  const int64_t groups = op.int_attribute("group", 1);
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

Body columns_to_image(Operands& operands) {
  const Dims dims = operands.output_dims();
  const Dims block = operands.integer_parameters(2);
  WindowAxes axes =
      stated_axes(operands.op, Shape(dims.begin() + 2, dims.end()), Shape(block.begin(), block.end()));
  for (WindowAxis& axis : axes)
    axis.output =
        max(floor_div(axis.input + axis.pad_begin + axis.pad_end - axis.reach(), axis.stride) + 1, 0);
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

}  // namespace

void add_convolution_kernels(KernelTable& kernels) {
  kernels.add("Conv", convolve);
  kernels.add("ConvInteger", convolve);
  kernels.add("ConvTranspose", convolve_transposed);
  kernels.add("Col2Im", columns_to_image);
}

}  // namespace shapewright::eval
