// Ops that rescale a tensor by its mean and variance, and `LRN`.
#include <algorithm>
#include <cmath>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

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

/// Output 0 is input 0 standardised by the moments, times input 1, plus input 2 if there is one. All are
/// seen with the rank of `dims`.
Body standardize(Operands& operands, const Moments& moments, const Dims& dims, const Dims& scale_dims,
                 const Dims& bias_dims) {
  const Walk affine(dims, {broadcast_strides(scale_dims, dims), broadcast_strides(bias_dims, dims)});
  return [=, epsilon = double{normalization_epsilon(operands.op)},
          scale = operands.input<double>(1, volume(scale_dims)),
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

/// The later outputs are the mean and the inverse deviation, or only the latter.
void layer_normalization(OpContext& op) {
  // Without a mean, the result has the type of the scale.
  op.set_element(0, op.element(op.node().op == "LayerNormalization" ? 0 : 1));
  const ElementType stashed = element_attribute(op, "stash_type", ElementType::float32);
  for (size_t output = 1; output < op.output_count(); ++output) op.set_element(output, stashed);
  Shape shape = op.shape(0);
  const size_t first = normalized_axes(op).begin;
  for (size_t index = 1; index <= 2; ++index) {
    if (op.has_input(index) && op.has_shape(index)) require_broadcasts_to(op, op.shape(index), shape);
  }
  op.set_shape(0, shape);
  std::fill(shape.begin() + static_cast<std::ptrdiff_t>(first), shape.end(), 1);
  for (size_t output = 1; output < op.output_count(); ++output) op.set_shape(output, shape);
}

Body layer_normalization_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  Dims group_dims = dims;
  std::fill(group_dims.begin() + static_cast<std::ptrdiff_t>(normalized_axes(operands.op).begin),
            group_dims.end(), 1);
  const bool centered = operands.op.node().is("LayerNormalization");
  const Moments moments(operands, dims, group_dims, centered);
  const Body report = [=, epsilon = double{normalization_epsilon(operands.op)},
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
int64_t group_count(const OpContext& op) {
  return op.node().is("GroupNormalization") ? positive_attribute(op, "num_groups") : op.shape(0)[1].offset();
}

void instance_normalization(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(0)) return;
  const Expr channels = op.shape(0, 3, SIZE_MAX)[1];
  require_shape(op, 1, {channels});
  require_shape(op, 2, {channels});
}

void group_normalization(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(0)) return;
  const Expr channels = op.shape(0, 2, SIZE_MAX)[1];
  const int64_t groups = group_count(op);
  expect(eq(floor_mod(channels, groups), 0), "the channels do not divide into the groups");
  const Expr scales = op.opset() >= 21 ? channels : groups;
  for (size_t index = 1; index <= 2; ++index) {
    const Expr count = op.has_shape(index) ? product(op.shape(index)) : scales;
    expect(eq(count, scales) || eq(count, 1), "the scale or bias has the wrong length");
  }
}

Body group_normalization_kernel(Operands& operands) {
  const Dims given = operands.dims(0);
  const int64_t groups = group_count(operands.op);
  const Dims dims{given[0], groups, given[1] / groups, volume(given, 2)};
  const auto affine_dims = [&](size_t input) {
    const int64_t count = operands.count(input);
    return count == 1 ? Dims{} : Dims{groups, count / groups, 1};
  };
  const Moments moments(operands, dims, {given[0], groups, 1, 1});
  return in_turn({measure(moments), standardize(operands, moments, dims, affine_dims(1), affine_dims(2))});
}

void batch_normalization(OpContext& op) {
  like_first_input(op);
  for (size_t output = 1; output < op.output_count(); ++output) copy_tensor_type(op, 3, output);
  if (!op.has_shape(0)) return;
  const Shape& input = op.shape(0, 1, SIZE_MAX);
  Shape statistics{input.size() > 1 ? input[1] : 1};
  if (op.opset() < 9 && op.int_attribute("spatial", 1) == 0 && input.size() > 1) {
    statistics.assign(input.begin() + 1, input.end());
  }
  for (size_t index = 1; index <= 4; ++index) require_shape(op, index, statistics);
}

Body batch_normalization_kernel(Operands& operands) {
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

/// Outputs: the result, the mean, the inverse deviation, and the sum of input, skip and bias.
void skip_layer_normalization(OpContext& op) {
  like_first_input(op);
  copy_tensor_type(op, 0, 3);
  op.set_element(1, ElementType::float32);
  op.set_element(2, ElementType::float32);
  Shape shape = op.shape(0, 2, 3);
  for (size_t index = 2; index < op.input_count(); ++index) require_shape(op, index, {shape.back()});
  if (op.has_shape(1)) {
    const Shape& skip = op.shape(1, 2, 3);
    op.require_equal(skip.back(), shape.back(), "the widths of the input and of the skip");
    op.require_equal(skip.end()[-2], shape.end()[-2], "the lengths of the input and of the skip");
  }
  shape.back() = 1;
  op.set_shape(1, shape);
  op.set_shape(2, shape);
}

/// Outputs: the result, the length of each row's mask, and the sum of the embeddings.
void embed_layer_normalization(OpContext& op) {
  const bool quantised = op.node().op == "QEmbedLayerNormalization";
  const ElementType element = op.element(quantised ? 8 : 2);
  const Shape ids = shape_of_rank(op, 0, 2);
  require_shape(op, 1, ids);
  require_shape(op, 7, ids);
  const Shape shape{ids[0], ids[1], shape_of_rank(op, 2, 2)[1]};
  op.set_tensor(0, element, shape);
  op.set_tensor(1, ElementType::int32, {ids[0]});
  op.set_tensor(2, element, shape);
}

void skip_group_norm(OpContext& op) {
  like_first_input(op);
  copy_tensor_type(op, 0, 1);
}

}  // namespace

AxisRange normalized_axes(const OpContext& op) {
  const size_t rank = op.shape(0).size();
  return {axis_attribute(op, -1, rank), rank};
}

float normalization_epsilon(const OpContext& op) { return op.float_attribute("epsilon", 1e-5F); }

OpList normalization_ops() {
  static constexpr Op kOps[] = {
      {"LayerNormalization", layer_normalization, layer_normalization_kernel},
      {"RMSNormalization", layer_normalization, layer_normalization_kernel},
      {"SimplifiedLayerNormalization", layer_normalization, layer_normalization_kernel},
      {"InstanceNormalization", instance_normalization, group_normalization_kernel},
      {"GroupNormalization", group_normalization, group_normalization_kernel},
      {"BatchNormalization", batch_normalization, batch_normalization_kernel},
      {"MeanVarianceNormalization", like_first_input, mean_variance_normalization},
      {"LRN", like_first_input, local_response_normalization},
      {"com.microsoft.GroupNorm", like_first_input},
      {"com.microsoft.SkipGroupNorm", skip_group_norm},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft.QEmbedLayerNormalization", embed_layer_normalization},
  };
  return kOps;
}

}  // namespace shapewright
