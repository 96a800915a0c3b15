// Conv and ConvTranspose at any rank: the copy planner unfolds the windows, and BLAS multiplies them.
#include <utility>

#include "engine/runtime/cpu/blas.h"
#include "engine/runtime/cpu/elementwise.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/copy.h"
#include "engine/runtime/cpu/simd/rows.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

/// Unfolded windows are made and used in tiles of about this many elements, which stay in the cache.
constexpr int64_t kTileElements = int64_t{1} << 15;
/// But each tile costs a pass over the weights, so it has at least this many windows.
constexpr int64_t kLeastTileWindows = 256;

View bias_of(Lowering& node, size_t rank) {
  if (!node.op.has_input(2)) return node.steps.scalar(0);
  Dims dims(rank - 1, 1);
  dims[0] = node.input_dims(2)[0];
  return node.steps.reshaped(node.input(2), dims);
}

/// `result` is `[batch, groups, filters, windows]`, `weights` is `[groups, filters, taps]`, and `windows` is
/// as `windows_of` makes it. A tile is `height` indices of the windows' axis `axis`.
void add_tiled_product(SegmentBuilder& steps, const View& result, const View& weights, const View& windows,
                       size_t axis, int64_t height, float beta) {
  const int64_t groups = weights.dims()[0];
  const int64_t taps = weights.dims()[2];
  const int64_t extent = windows.dims()[axis];
  const int64_t tiles = (extent + height - 1) / height;
  const int64_t width = result.dims()[3] / extent;
  const Layout one_group = windows.layout.sliced(0, 0, 1).sliced(1, 0, windows.dims()[1] / groups);
  const auto tile_of = [&](int64_t rows) {
    const Layout source = one_group.sliced(axis, 0, rows);
    return std::pair(CpuCopy(plan_copy(Layout::dense(source.dims), source, sizeof(float))),
                     Product(result.layout.sliced(3, 0, rows * width), weights.layout,
                             Layout::dense({taps, rows * width}), 1, beta));
  };
  const Dims& to = result.layout.strides;
  const Dims& from = windows.layout.strides;
  const std::array loops{Loop{result.dims()[0], {to[0], 0, from[0]}},
                         Loop{groups, {to[1], weights.layout.strides[0], from[1] * one_group.dims[1]}},
                         Loop{tiles, {height * width, 0, height * from[axis], 1}}};
  const int64_t room = taps * height * width;
  const View scratch = steps.temporary(ElementType::float32, {steps.threads().count(), room});
  steps.add({result, weights, windows, scratch},
            [=, kinds = std::array{tile_of(height), tile_of(extent - (tiles - 1) * height)},
             &threads = steps.threads()](Operands at) {
              const int64_t count = iteration_count(loops);
              threads.for_ranges(
                  count, count * kinds[0].second.cost(), [&](int64_t begin, int64_t end, int worker) {
                    std::byte* unfolded = at[3] + worker * room * sizeof(float);
                    for_each_offset(loops, begin, end, [&](const Offsets& offsets) {
                      const auto& [unfold, multiply] = kinds[offsets[3] == tiles - 1 ? 1 : 0];
                      unfold(unfolded, reinterpret_cast<std::byte*>(floats(at[2]) + offsets[2]));
                      multiply(floats(at[0]) + offsets[0], floats(at[1]) + offsets[1], floats(unfolded));
                    });
                  });
            });
}

void convolve_by_product(Lowering& node, const WindowAxes& axes, const Dims& padded_dims, int64_t groups) {
  SegmentBuilder& steps = node.steps;
  const View padded = with_padding(steps, node.input(0), axes, padded_dims, 0);
  const View windows = padded.with(windows_of(padded.layout, axes));
  const View output = node.output(0);
  const int64_t batch = output.dims()[0];
  const int64_t filters = output.dims()[1] / groups;
  const int64_t count = output.size() / batch / output.dims()[1];
  const int64_t taps = element_count(node.input_dims(1)) / output.dims()[1];
  const View result = output.with(Layout::dense({batch, groups, filters, count}));
  const View weights = steps.reshaped(node.dense_input(1), {groups, filters, taps});
  const float beta = node.op.has_input(2) ? 1 : 0;
  if (beta != 0) steps.copy(output, bias_of(node, output.layout.rank()));

  const Dims unfolded{batch, groups, taps, count};
  const auto in_place = windows.layout.reshaped(unfolded);
  const int64_t width = count / output.dims()[2];
  const int64_t height =
      std::clamp<int64_t>(std::max(kTileElements / taps, kLeastTileWindows) / width, 1, output.dims()[2]);
  if ((in_place && Product::accepts(*in_place)) || (height == output.dims()[2] && batch * groups < 4))
    return add_product(steps, result, weights, steps.reshaped(windows, unfolded), 1, beta);
  add_tiled_product(steps, result, weights, windows, 2 + axes.size(), height, beta);
}

/// `padded` with each spatial axis split by its stride: `[batch, channels, phases..., positions...]`. There,
/// one tap of all windows is one run of adjacent elements, with a few to spare at the end of each row.
View split_by_strides(SegmentBuilder& steps, const View& padded, WindowAxes axes) {
  for (size_t index = 2; WindowAxis & axis : axes) {
    axis.kernel = axis.stride;
    axis.dilation = 1;
    axis.output = padded.dims()[index++] / axis.stride;
  }
  return steps.dense(padded.with(windows_of(padded.layout, axes)));
}

/// For groups of one channel, where unfolding would cost more than the product.
void convolve_directly(Lowering& node, const WindowAxes& axes, const Dims& padded_dims) {
  SegmentBuilder& steps = node.steps;
  const View source = split_by_strides(steps, with_padding(steps, node.input(0), axes, padded_dims, 0), axes);
  const Dims& strides = source.layout.strides;
  Layout wide = Layout::dense(node.op.output_dims(0));
  std::vector<int64_t> taps{0};
  int64_t length = 1;
  for (size_t index = 2; const WindowAxis& axis : axes) {
    wide.strides[index] = strides[index + axes.size()];
    length += (wide.dims[index] - 1) * wide.strides[index];
    for (const int64_t outer : std::exchange(taps, {})) {
      for (int64_t reach = 0; reach < axis.reach().offset(); reach += axis.dilation)
        taps.push_back(outer + reach % axis.stride * strides[index] +
                       reach / axis.stride * wide.strides[index]);
    }
    ++index;
  }
  const int64_t filters = wide.dims[1];
  const int64_t planes = wide.dims[0] * filters;
  wide.strides[0] = filters * length;
  wide.strides[1] = length;
  const View result = steps.temporary(ElementType::float32, {planes, length});
  const View bias = node.op.has_input(2) ? node.dense_input(2) : steps.scalar(0);
  steps.add(
      {result, source, node.dense_input(1), bias},
      [=, correlate = row_kernels().correlate, copies = filters / padded_dims[1], plane_size = strides[1],
       biases = bias.size(), &threads = steps.threads()](Operands at) {
        threads.for_ranges(planes, planes * length * std::ssize(taps), [&](int64_t begin, int64_t end, int) {
          for (int64_t plane = begin; plane < end; ++plane) {
            correlate({floats(at[0]) + plane * length, static_cast<size_t>(length)},
                      floats(at[1]) + plane / copies * plane_size, taps,
                      floats(at[2]) + plane % filters * std::ssize(taps), floats(at[3])[plane % biases]);
          }
        });
      });
  node.set_output(0, steps.dense(result.with(wide)));
}

bool convolution(Lowering& node) {
  if (!node.is_float32() || node.op.has_attribute("channels_last")) return false;
  const Dims& input = node.input_dims(0);
  const int64_t groups = convolution_groups(node.op);
  const bool is_direct = groups == input[1] && node.input_dims(1)[0] < 4 * groups;
  const WindowAxes axes = convolution_axes(node.op, node.op.shape(0), node.op.shape(1));
  const auto dims = padded_dims({input[0], input[1]}, axes, is_direct);
  if (!dims) return false;
  is_direct ? convolve_directly(node, axes, *dims) : convolve_by_product(node, axes, *dims, groups);
  return true;
}

/// A convolution backward: the product makes unfolded windows, which then add up in the padded output.
bool transposed_convolution(Lowering& node) {
  if (!node.is_float32()) return false;
  SegmentBuilder& steps = node.steps;
  WindowAxes axes = transposed_convolution_axes(node.op, node.op.shape(0), node.op.shape(1));
  for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  const Dims output = node.op.output_dims(0);
  const auto dims = padded_dims({output[0], output[1]}, axes);
  if (!dims) return false;
  const View padded = steps.temporary(ElementType::float32, *dims);
  const View windows = padded.with(windows_of(padded.layout, axes));
  const View unfolded = steps.temporary(ElementType::float32, windows.dims());

  const int64_t groups = convolution_groups(node.op);
  const int64_t channels = node.input_dims(0)[1] / groups;
  const int64_t taps = element_count(node.input_dims(1)) / node.input_dims(1)[0];
  const int64_t count = unfolded.size() / output[0] / groups / taps;
  const View weights = steps.reshaped(node.input(1), {groups, channels, taps});
  add_product(steps, steps.reshaped(unfolded, {output[0], groups, taps, count}),
              weights.with(weights.layout.swapped(1, 2)),
              steps.reshaped(node.input(0), {output[0], groups, channels, count}));
  steps.copy(padded, bias_of(node, output.size()));
  // Windows overlap, so this step takes no threads.
  steps.add({windows, windows, unfolded},
            MapCall(map_kernel(Map::add), {windows.layout, windows.layout, unfolded.layout}));
  node.set_output(0, padded.with(without_padding(padded.layout, axes)));
  return true;
}

}  // namespace

void add_convolution_kernels(TunedKernels& kernels) {
  kernels.insert({{"Conv", convolution}, {"ConvTranspose", transposed_convolution}});
}

}  // namespace shapewright::exec
