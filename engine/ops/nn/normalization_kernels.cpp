// The softmax family and the normalisations.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright::eval {
namespace {

/// Copies the input to the output, and lets `transform(first, count, step)` rewrite each line of it.
Body transform_lines(Operands& operands, Lines lines,
                     std::function<void(double*, int64_t, int64_t)> transform) {
  return [=, transform = std::move(transform), input = operands.input<double>(0),
          output = operands.output<double>()](const Buffers& buffers) {
    std::copy_n(input(buffers), lines.count() * lines.extent, output(buffers));
    for (int64_t line = 0; line < lines.count(); ++line)
      transform(output(buffers) + lines.start(line), lines.extent, lines.inner);
  };
}

/// Before opset 13, the axis and all after it count as one.
Lines softmax_lines(const Operands& operands) {
  const Dims dims = operands.dims(0);
  if (operands.op.opset() >= 13) return {dims, operands.axis(-1)};
  const size_t axis =
      operands.op.int_attribute("axis", 1) == std::ssize(dims) ? dims.size() : operands.axis(1);
  return {Dims{volume(dims, 0, axis), volume(dims, axis)}, 1};
}

Body softmax(Operands& operands) {
  const bool logarithm = operands.op.node().is("LogSoftmax");
  return transform_lines(operands, softmax_lines(operands), [=](double* line, int64_t count, int64_t step) {
    softmax_in_place(line, count, step, logarithm);
  });
}

Body hardmax(Operands& operands) {
  return transform_lines(operands, softmax_lines(operands), [](double* line, int64_t count, int64_t step) {
    int64_t best = 0;
    for (int64_t at = 0; at < count * step; at += step) best = line[at] > line[best] ? at : best;
    for (int64_t at = 0; at < count * step; at += step) line[at] = at == best ? 1 : 0;
  });
}

Body log_cumulative_sum_exp(Operands& operands) {
  return transform_lines(operands, {operands.dims(0), operands.axis(0)},
                         [](double* line, int64_t count, int64_t step) {
                           for (int64_t at = step; at < count * step; at += step) {
                             const double high = maximum(line[at - step], line[at]);
                             const double low = minimum(line[at - step], line[at]);
                             line[at] = std::isinf(high) ? high : high + std::log1p(std::exp(low - high));
                           }
                         });
}

Body lp_normalization(Operands& operands) {
  const int64_t power = operands.op.int_attribute("p", 2);
  if (power != 1 && power != 2) throw CannotRun{"attribute 'p' must be 1 or 2"};
  return transform_lines(operands, {operands.dims(0), operands.axis(-1)},
                         [=](double* line, int64_t count, int64_t step) {
                           double norm = 0;
                           for (int64_t at = 0; at < count * step; at += step)
                             norm += power == 1 ? std::abs(line[at]) : line[at] * line[at];
                           if (power == 2) norm = std::sqrt(norm);
                           for (int64_t at = 0; at < count * step; at += step)
                             line[at] = norm == 0 ? 0 : line[at] / norm;
                         });
}

/// The mean and the variance of each group of elements of input 0. A group is the elements that one element
/// of a tensor of `group_dims` broadcasts to.
struct Moments {
  Moments(Operands& operands, const Dims& dims, const Dims& group_dims, bool is_centered = true)
      : walk(dims, {broadcast_strides(group_dims, dims)}),
        groups(volume(group_dims)),
        group_size(static_cast<double>(volume(dims)) / static_cast<double>(groups)),
        centered(is_centered),
        input(operands.input<double>(0)),
        means(operands.scratch<double>(groups)),
        variances(operands.scratch<double>(groups)) {}

  void compute(const Buffers& buffers) const {
    const double* in = input(buffers);
    const std::span mean(means(buffers), groups);
    const std::span variance(variances(buffers), groups);
    std::ranges::fill(mean, 0);
    std::ranges::fill(variance, 0);
    if (centered) walk.for_each([&](int64_t index, const Walk::Offsets& at) { mean[at[0]] += in[index]; });
    for (double& sum : mean) sum /= group_size;
    walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      variance[at[0]] += (in[index] - mean[at[0]]) * (in[index] - mean[at[0]]);
    });
    for (double& sum : variance) sum /= group_size;
  }

  Walk walk;
  int64_t groups;
  double group_size;
  bool centered;  // otherwise the mean is taken to be 0
  Slot<const double> input;
  Slot<double> means;
  Slot<double> variances;
};

double epsilon_of(const Operands& operands) { return operands.op.float_attribute("epsilon", 1e-5F); }

/// Output 0 is input 0 standardised by the moments, times input 1, plus input 2 if there is one. All are
/// seen with the rank of `dims`.
Body standardize(Operands& operands, const Moments& moments, const Dims& dims, const Dims& scale_dims,
                 const Dims& bias_dims) {
  const Walk affine(dims, {broadcast_strides(scale_dims, dims), broadcast_strides(bias_dims, dims)});
  return [=, epsilon = epsilon_of(operands), scale = operands.input<double>(1, volume(scale_dims)),
          bias = operands.optional_input<double>(2, volume(bias_dims)),
          output = operands.output<double>()](const Buffers& buffers) {
    if (!output) return;
    const double* in = moments.input(buffers);
    const double* mean = moments.means(buffers);
    const double* variance = moments.variances(buffers);
    const double* scales = scale(buffers);
    const double* biases = bias(buffers);
    double* out = output(buffers);
    moments.walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      out[index] = (in[index] - mean[at[0]]) / std::sqrt(variance[at[0]] + epsilon);
    });
    affine.for_each([&](int64_t index, const Walk::Offsets& at) {
      out[index] = out[index] * scales[at[0]] + (biases ? biases[at[1]] : 0);
    });
  };
}

Body measure(const Moments& moments) {
  return [=](const Buffers& buffers) { moments.compute(buffers); };
}

Body layer_normalization(Operands& operands) {
  const Dims dims = operands.dims(0);
  Dims group_dims = dims;
  std::fill(group_dims.begin() + static_cast<std::ptrdiff_t>(operands.axis(-1)), group_dims.end(), 1);
  const bool centered = operands.op.node().is("LayerNormalization");
  const Moments moments(operands, dims, group_dims, centered);
  const Body report = [=, epsilon = epsilon_of(operands),
                       means = centered ? operands.output<double>(1) : Slot<double>{},
                       inverses = operands.output<double>(centered ? 2 : 1)](const Buffers& buffers) {
    for (int64_t group = 0; group < moments.groups; ++group) {
      if (means) means(buffers)[group] = moments.means(buffers)[group];
      if (inverses) inverses(buffers)[group] = 1 / std::sqrt(moments.variances(buffers)[group] + epsilon);
    }
  };
  const Dims bias_dims = operands.op.has_input(2) ? operands.dims(2) : Dims{};
  return in_turn(
      {measure(moments), standardize(operands, moments, dims, operands.dims(1), bias_dims), report});
}

/// An instance normalisation has a group for each channel.
Body group_normalization(Operands& operands) {
  const Dims given = operands.dims(0);
  const int64_t groups =
      operands.op.node().is("GroupNormalization") ? operands.op.int_attribute("num_groups") : given[1];
  const Dims dims{given[0], groups, given[1] / groups, volume(given, 2)};
  const auto affine_dims = [&](size_t input) {
    const int64_t count = operands.count(input);
    return count == 1 ? Dims{} : Dims{groups, count / groups, 1};
  };
  const Moments moments(operands, dims, {given[0], groups, 1, 1});
  return in_turn({measure(moments), standardize(operands, moments, dims, affine_dims(1), affine_dims(2))});
}

Body batch_normalization(Operands& operands) {
  const OpContext& op = operands.op;
  const int64_t channels = operands.count(1);
  const int64_t batch = operands.dims(0)[0];
  const Dims dims{batch, channels, operands.count(0) / std::max<int64_t>(batch * channels, 1)};
  const Moments moments(operands, dims, {channels, 1});
  const bool training = op.opset() >= 14 && op.int_attribute("training_mode", 0) != 0;
  if (op.output_count() > (training ? 3 : 1))
    throw CannotRun{"it has running statistics only with training_mode"};
  const double momentum = op.float_attribute("momentum", 0.9F);
  const auto statistic = [&](size_t index, Slot<double> used) -> Body {
    return [=, stored = operands.input<double>(3 + index, channels),
            running = operands.output<double>(1 + index)](const Buffers& buffers) {
      if (!training) std::copy_n(stored(buffers), channels, used(buffers));
      for (int64_t at = 0; running && at < channels; ++at) {
        running(buffers)[at] = stored(buffers)[at] * momentum + used(buffers)[at] * (1 - momentum);
      }
    };
  };
  const Body normalize = in_turn({statistic(0, moments.means), statistic(1, moments.variances),
                                  standardize(operands, moments, dims, {channels, 1}, {channels, 1})});
  return training ? in_turn({measure(moments), normalize}) : normalize;
}

Body mean_variance_normalization(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims axes = operands.op.ints_attribute("axes").value_or(Dims{0, 2, 3});
  Dims group_dims = axes.empty() ? Dims(dims.size(), 1) : dims;
  for (const int64_t axis : axes) group_dims[OpContext::axis(axis, dims.size())] = 1;
  return
      [moments = Moments(operands, dims, group_dims), epsilon = operands.op.float_attribute("epsilon", 1e-9F),
       output = operands.output<double>()](const Buffers& buffers) {
        moments.compute(buffers);
        moments.walk.for_each([&](int64_t index, const Walk::Offsets& at) {
          output(buffers)[index] = (moments.input(buffers)[index] - moments.means(buffers)[at[0]]) /
                                   (std::sqrt(moments.variances(buffers)[at[0]]) + epsilon);
        });
      };
}

Body local_response_normalization(Operands& operands) {
  const OpContext& op = operands.op;
  op.shape(0, 2, SIZE_MAX);
  const Lines lines(operands.dims(0), 1);
  const int64_t size = positive_attribute(op, "size");
  const double scale = op.float_attribute("alpha", 1e-4F) / static_cast<double>(size);
  return [=, beta = op.float_attribute("beta", 0.75F), bias = op.float_attribute("bias", 1),
          input = operands.input<double>(0), output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t line = 0; line < lines.count(); ++line) {
      const double* in = input(buffers) + lines.start(line);
      for (int64_t channel = 0; channel < lines.extent; ++channel) {
        double sum = 0;
        const int64_t last = std::min(channel + size / 2, lines.extent - 1);
        for (int64_t near = std::max<int64_t>(channel - (size - 1) / 2, 0); near <= last; ++near)
          sum += in[near * lines.inner] * in[near * lines.inner];
        output(buffers)[lines.start(line) + channel * lines.inner] =
            in[channel * lines.inner] / std::pow(bias + scale * sum, beta);
      }
    }
  };
}

}  // namespace

void add_normalization_kernels(KernelTable& kernels) {
  kernels.add("Softmax", softmax);
  kernels.add("LogSoftmax", softmax);
  kernels.add("Hardmax", hardmax);
  kernels.add("LogCumSumExp", log_cumulative_sum_exp);
  kernels.add("LpNormalization", lp_normalization);
  kernels.add("LayerNormalization", layer_normalization);
  kernels.add("RMSNormalization", layer_normalization);
  kernels.add("SimplifiedLayerNormalization", layer_normalization);
  kernels.add("InstanceNormalization", group_normalization);
  kernels.add("GroupNormalization", group_normalization);
  kernels.add("BatchNormalization", batch_normalization);
  kernels.add("MeanVarianceNormalization", mean_variance_normalization);
  kernels.add("LRN", local_response_normalization);
}

}  // namespace shapewright::eval
