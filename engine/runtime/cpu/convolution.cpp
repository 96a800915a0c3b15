#include "engine/runtime/cpu/convolution.h"

#include <numeric>

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/quantized/products.h"
#include "engine/runtime/cpu/tiles.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

/// `[batch, windows..., taps..., channels]`
View windows_as_rows(SegmentBuilder& steps, Convolution& given) {
  const size_t count = given.axes.size();
  const View padded =
      steps.dense(pad_for(steps, given.image, given.axes, steps.scalar(0)), channels_last(count + 2));
  AxisOrder order(2 * count + 2);
  std::iota(order.begin() + 1, order.begin() + 1 + count, count + 2);
  std::iota(order.begin() + 1 + count, order.end() - 1, 2);
  order.back() = 1;
  return padded.with(windows_of(padded.layout, given.axes).permuted(order));
}

/// Where each window is a run of adjacent numbers, the image is the left operand of a product as it lies.
bool is_product(const Convolution& given) {
  if (given.groups > 1 || given.zeros) return false;
  const auto is_point = [](const WindowAxis& axis) { return axis.kernel == 1; };
  const auto is_line = [](const WindowAxis& axis) {
    return axis.input == 1 && axis.kernel == 1 && axis.output == 1;
  };
  if (std::ranges::all_of(given.axes, is_point)) return true;
  const auto long_axis = std::ranges::find_if_not(given.axes, is_line);
  return given.image.dims()[0] == 1 && given.image.dims()[1] < 16 && long_axis->dilation == 1 &&
         std::all_of(long_axis + 1, given.axes.end(), is_line);
}

View convolve_by_product(Lowering& node, Convolution& given) {
  SegmentBuilder& steps = node.steps;
  const View windows = windows_as_rows(steps, given);
  Dims dims(windows.dims().begin(), windows.dims().begin() + 1 + std::ssize(given.axes));
  const Dims matrix{windows.size() / element_count(dims), given.filter_count};
  View result = add_product(node, steps.reshaped(windows, {element_count(dims), matrix[0]}), *given.filters,
                            matrix, [&](SegmentBuilder& builder, const View& stored) {
                              const View filters = with_channels_last(given.arrange(builder, stored));
                              return builder.reshaped(filters, {matrix[1], matrix[0]}).swapped_with_last(0);
                            });
  if (given.bias) result = add_map(steps, Map::add, {result, *given.bias});
  dims.push_back(given.filter_count);
  return with_channels_first(steps.reshaped(result, dims));
}

std::optional<View> convolved(Lowering& node) {
  if (!node.has_tuned_floats() || node.op.has_attribute("channels_last")) return std::nullopt;
  const WindowAxes axes = convolution_axes(node.op, node.op.shape(0), node.op.shape(1));
  if (!can_convolve(axes)) return std::nullopt;
  if (auto result = convolve_dequantized(node, axes)) return result;
  const int64_t filters = node.input_dims(1)[0];
  return add_convolution(node, {node.input(0), axes, convolution_groups(node.op), filters, node.operand(1),
                                as_stored, optional_input(node, 2, {filters})});
}

bool convolution(Lowering& node) {
  const std::optional<View> result = convolved(node);
  return result && set_result(node, *result);
}

bool fused_convolution(Lowering& node) {
  std::optional<View> result = convolved(node);
  if (!result) return false;
  if (node.op.has_input(3))
    result = add_map(node.steps, Map::add, {*result, sized_input(node, 3, result->dims())});
  const auto* parameters = node.op.node().attribute<std::vector<float>>("activation_params");
  return set_result(node,
                    add_fused_activation(node, *result, parameters ? *parameters : std::vector<float>{}));
}

/// A transposed convolution is an ordinary one with a filter for each phase of the output: each place modulo
/// the strides. This makes those filters, `[groups * phases * filters, channels, taps...]`.
View phase_filters(SegmentBuilder& steps, const View& stored, const WindowAxes& axes, int64_t groups) {
  const size_t count = axes.size();
  Dims dims{stored.dims()[0], stored.dims()[1]};
  Dims split{groups, dims[0] / groups, dims[1]};
  for (const WindowAxis& axis : axes) {
    split.insert(split.end(), {divided_up(axis.reach().offset(), axis.stride), axis.stride});
    dims.push_back(split.end()[-2] * axis.stride);
  }
  const View spread = steps.temporary(stored.element, dims);
  steps.copy(spread, zero_of(steps, stored.element));
  Layout taps = spread.layout;
  Layout flipped = Layout::dense(split);
  AxisOrder order{0};
  for (size_t index = 0; index < count; ++index) {
    taps = taps.sliced(2 + index, 0, axes[index].kernel.offset(), axes[index].dilation);
    flipped = flipped.sliced(3 + 2 * index, split[3 + 2 * index] - 1, split[3 + 2 * index], -1);
    order.push_back(4 + 2 * index);
  }
  steps.copy(spread.with(taps), stored);
  order.insert(order.end(), {2, 1});
  Dims result{-1, split[1]};
  for (size_t index = 0; index < count; ++index) {
    order.push_back(3 + 2 * index);
    result.push_back(split[order.back()]);
  }
  result[0] = spread.size() / -element_count(result);
  return steps.reshaped(spread.with(flipped.permuted(order)), result);
}

/// The output from the results of `phase_filters`, with its padding still around it.
View interleave_phases(SegmentBuilder& steps, const View& phases, const WindowAxes& axes, int64_t groups,
                       int64_t filters) {
  const size_t count = axes.size();
  const View pixels = with_channels_last(phases);
  Dims split(pixels.dims().begin(), pixels.dims().end() - 1);
  split.push_back(groups);
  Dims dims{split[0]};
  AxisOrder order{0};
  for (size_t index = 0; index < count; ++index) {
    order.insert(order.end(), {1 + index, split.size()});
    split.push_back(axes[index].stride);
    dims.push_back(split[1 + index] * split.back());
  }
  order.insert(order.end(), {1 + count, split.size()});
  split.push_back(filters / groups);
  dims.push_back(filters);
  const View apart = steps.reshaped(pixels, split);
  return with_channels_first(steps.reshaped(apart.with(apart.layout.permuted(order)), dims));
}

bool transposed_convolution(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  SegmentBuilder& steps = node.steps;
  const WindowAxes axes = transposed_convolution_axes(node.op, node.op.shape(0), node.op.shape(1));
  const int64_t groups = convolution_groups(node.op);
  const int64_t filters = node.op.output_dims(0)[1];
  WindowAxes forward;
  double spread = 1;
  int64_t phases = 1;
  for (const WindowAxis& axis : axes) {
    const int64_t taps = divided_up(axis.reach().offset(), axis.stride);
    spread *= static_cast<double>(taps) * static_cast<double>(axis.stride) /
              static_cast<double>(axis.kernel.offset());
    if (axis.pad_begin.offset() < 0 || spread > 64) return false;
    phases *= axis.stride;
    const int64_t wanted = divided_up((axis.pad_begin + axis.output).offset(), axis.stride);
    forward.push_back({axis.input, taps, 1, 1, taps - 1, taps - 1, wanted});
  }
  if (!can_convolve(forward)) return false;
  std::optional<View> bias = optional_input(node, 2, {groups, 1, filters / groups});
  if (bias)
    bias = steps.reshaped(bias->with(bias->layout.broadcast({groups, phases, filters / groups})),
                          {phases * filters});
  const auto arrange = [&](SegmentBuilder& builder, const View& stored) {
    return phase_filters(builder, stored, axes, groups);
  };
  View result = add_convolution(
      node, {node.input(0), forward, groups, phases * filters, node.operand(1), arrange, bias});
  result = interleave_phases(steps, result, axes, groups, filters);
  for (size_t index = 2; const WindowAxis& axis : axes)
    result.layout = result.layout.sliced(index++, axis.pad_begin.offset(), axis.output.offset());
  return set_result(node, result);
}

}  // namespace

bool can_convolve(const WindowAxes& axes) { return axes.size() <= 3 && are_usual(axes); }

View add_convolution(Lowering& node, Convolution convolution) {
  convolution.image = converted(node.steps, convolution.image);
  if (convolution.bias) convolution.bias = node.steps.dense(converted(node.steps, *convolution.bias));
  return is_product(convolution) ? convolve_by_product(node, convolution)
                                 : add_tiled_convolution(node, std::move(convolution));
}

void add_convolution_kernels(TunedKernels& kernels) {
  kernels.insert({{"Conv", convolution},
                  {"ConvTranspose", transposed_convolution},
                  {"com.microsoft.FusedConv", fused_convolution}});
}

}  // namespace shapewright::exec
