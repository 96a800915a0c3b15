// Convolutions, through the device's library, and pools, `Resize` and `RoiAlign`.
#include <numeric>

#include "engine/ops/spatial/pooling.h"
#include "engine/ops/spatial/resize.h"
#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec::gpu {
namespace {

constexpr uintptr_t kConvolutionAlignment = 16;

/// Gives the library an operand at the alignment that all its kernels accept, by a copy to `spare` if need
/// be. Only a run can tell, because a caller's tensor may start at any element.
void align(Device& device, std::byte*& operand, std::byte* spare, const CopyPlan& plan, Memory memory) {
  if (reinterpret_cast<uintptr_t>(operand) % kConvolutionAlignment == 0) return;
  memory.at = {spare, operand};
  device.launch(copy_kernel(plan, memory), memory);
  operand = spare;
}

/// `image` as far as the windows reach. Nothing if a pad is negative, or a number is beyond the library.
std::optional<Dims> reach_of(Dims image, const WindowAxes& axes) {
  for (size_t index = 2; const WindowAxis& axis : axes) {
    const int64_t before = axis.pad_begin.offset();
    image[index] = max((axis.output - 1) * axis.stride + axis.reach(), axis.input + before).offset();
    if (before < 0 || std::max({image[index++], axis.stride, axis.dilation}) > INT32_MAX) return std::nullopt;
  }
  return std::accumulate(image.begin(), image.end(), 1.0, std::multiplies{}) > INT32_MAX
             ? std::nullopt
             : std::optional(image);
}

Layout without_padding(Layout padded, const WindowAxes& axes) {
  for (size_t index = 2; const WindowAxis& axis : axes)
    padded = padded.sliced(index++, axis.pad_begin.offset(), axis.input.offset());
  return padded;
}

/// `image` has the padding that `axes` do not state. Nothing if the library cannot do it.
LibraryCall prepare(Lowering& node, const Dims& image, const WindowAxes& axes, bool is_transposed) {
  const Dims& filters = node.input_dims(1);
  const Dims windows = is_transposed ? node.input_dims(0) : node.op.output_dims(0);
  if (axes.empty() || axes.size() > 3 || std::max(element_count(filters), element_count(windows)) > INT32_MAX)
    return {};
  // A signal is an image of one row.
  const size_t added = axes.size() == 1 ? 1 : 0;
  Convolution form{node.op.element(0), is_transposed, static_cast<int>(convolution_groups(node.op)),
                   static_cast<int>(image.size() + added)};
  form.image[2] = form.filters[2] = form.windows[2] = form.strides[0] = form.dilations[0] = 1;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const size_t place = axis < 2 ? axis : axis + added;
    form.image.at(place) = static_cast<int>(image[axis]);
    form.filters.at(place) = static_cast<int>(filters[axis]);
    form.windows.at(place) = static_cast<int>(windows[axis]);
    if (axis < 2) continue;
    const WindowAxis& window = axes[axis - 2];
    const int64_t pad = window.pad_begin.offset();
    const int64_t slack = image[axis] + 2 * pad - window.reach().offset();
    if (slack < 0 || slack > INT32_MAX || slack / window.stride + 1 != windows[axis]) return {};
    form.pads.at(place - 2) = static_cast<int>(pad);
    form.strides.at(place - 2) = static_cast<int>(window.stride);
    form.dilations.at(place - 2) = static_cast<int>(window.dilation);
  }
  return node.steps.queue()->device().prepare(form);
}

View convolved(Lowering& node, const LibraryCall& call, const View& source, const Dims& dims) {
  SegmentBuilder& steps = node.steps;
  View result = steps.temporary(source.element, dims);
  constexpr size_t kFirstSpare = 4;
  std::vector views{result, steps.dense(source), node.dense_input(1),
                    steps.temporary(ElementType::uint8, {static_cast<int64_t>(call.scratch_bytes)})};
  std::vector<CopyPlan> plans;
  for (const size_t operand : {1, 2}) {
    views.push_back(steps.temporary(source.element, views[operand].dims()));
    plans.push_back(plan_copy(views.back().layout, views.back().layout, source.width()));
  }
  steps.add_launch(views, [queue = call.queue, plans](Device& device, Memory memory) {
    for (size_t index = 0; index < plans.size(); ++index)
      align(device, memory.at[1 + index], memory.at[kFirstSpare + index], plans[index], memory);
    queue(memory);
  });
  return result;
}

bool convolution(Lowering& node) {
  if (!node.has_tuned_floats() || node.op.has_attribute("channels_last")) return false;
  SegmentBuilder& steps = node.steps;
  const bool is_transposed = node.op.node().is("ConvTranspose");
  WindowAxes axes = (is_transposed ? transposed_convolution_axes : convolution_axes)(
      node.op, node.op.shape(0), node.op.shape(1));
  for (WindowAxis& axis : is_transposed ? std::span(axes) : std::span<WindowAxis>())
    std::swap(axis.input, axis.output);
  const Dims output = node.op.output_dims(0);
  const Dims& image = is_transposed ? output : node.input_dims(0);
  const auto whole = reach_of(image, axes);
  if (!whole) return false;
  // The library pads both ends alike. Where that gives other windows, the image is padded in memory.
  LibraryCall call = prepare(node, image, axes, is_transposed);
  const bool is_padded = !call.queue;
  if (is_padded) {
    WindowAxes bare = axes;
    for (WindowAxis& axis : bare) axis.pad_begin = 0;
    call = prepare(node, *whole, bare, is_transposed);
  }
  if (!call.queue) return false;
  View source = node.input(0);
  if (is_padded && !is_transposed) {
    const View padded = steps.temporary(source.element, *whole);
    const std::array<std::byte, 8> zero{};
    steps.copy(padded, steps.fixed(make_tensor(source.element, {}, std::span(zero).first(source.width()))));
    steps.copy(padded.with(without_padding(padded.layout, axes)), source);
    source = padded;
  }
  View result = convolved(node, call, source, is_padded && is_transposed ? *whole : output);
  if (is_padded && is_transposed) result.layout = without_padding(result.layout, axes);
  if (node.op.has_input(2)) result = mapped(steps, Function::add, {result, per_channel(node, 2)});
  node.set_output(0, result);
  return true;
}

bool pool(Lowering& node) {
  const ElementType element = node.op.element(0);
  const WindowAxes axes = pooled_windows(node.op);
  const bool is_average = node.op.node().is("AveragePool");
  if (!is_number(element) || (!is_float(element) && (is_average || bit_width(element) > 16)) ||
      node.op.has_output(1) || axes.size() > 3)
    return false;
  const View source = node.dense_input(0);
  const int64_t images = source.dims()[0] * source.dims()[1];
  std::vector loops{Loop{images, {source.size() / images}}};
  for (size_t place = 4 - axes.size(); const WindowAxis& axis : axes)
    loops.emplace_back(Loop{axis.output.offset()}).strides.at(place++) = 1;
  const auto nest = nest_of<4>(loops);
  add_kernel(node.steps, {node.output(0), source}, computing_on_floats(element, [&]<class T>(T) {
               PoolWindows<T> kernel{nest, nest.iterations(), element, is_average,
                                     is_average && counts_padding(node.op)};
               for (size_t place = 3 - axes.size(); const WindowAxis& axis : axes) {
                 kernel.axes.at(place++) = {
                     axis.input.offset(), axis.kernel.offset(),    axis.stride,
                     axis.dilation,       axis.pad_begin.offset(), axis.pad_end.offset()};
               }
               return kernel;
             }));
  return true;
}

template <class T>
View table(SegmentBuilder& steps, ElementType element, std::vector<T> entries) {
  entries.emplace_back();  // an empty tensor has no address
  return steps.fixed(make_tensor(element, {std::ssize(entries)}, std::as_bytes(std::span(entries))));
}

View resampled(Lowering& node, const View& source, const ResizePass& pass) {
  SegmentBuilder& steps = node.steps;
  Dims starts{0};
  Dims offsets;
  std::vector<double> weights;
  Layout lines = source.layout;
  for (const std::vector<ResizeTap>& taps : pass.taps) {
    for (const auto& [index, weight] : taps) {
      offsets.push_back(index * lines.strides[pass.axis]);
      weights.push_back(weight);
    }
    starts.push_back(std::ssize(offsets));
  }
  lines.dims[pass.axis] = std::ssize(pass.taps);
  lines.strides[pass.axis] = 0;
  Layout position{lines.dims, Dims(lines.rank())};
  position.strides[pass.axis] = 1;
  const auto nest = nest_of<2>(merge_loops(std::array{lines, position}));
  View result = steps.temporary(source.element, lines.dims);
  add_kernel(steps,
             {result, source, table(steps, ElementType::int64, starts),
              table(steps, ElementType::int64, offsets), table(steps, ElementType::float64, weights)},
             computing_on_floats(source.element, [&]<class T>(T) {
               return Resample<T>{nest, nest.iterations(), source.element, static_cast<int>(source.width()),
                                  extrapolated_value(node.op)};
             }));
  return result;
}

bool resize(Lowering& node) {
  const ElementType element = node.op.element(0);
  if (!is_number(element)) return false;
  const std::vector<ResizePass> passes = resize_passes(node.op);
  // The CPU rounds a blend of integers only after the last pass.
  const auto only_picks = [](const ResizePass& pass) {
    return std::ranges::all_of(pass.taps, [](const auto& taps) { return taps.size() == 1; });
  };
  if (!is_float(element) && !std::ranges::all_of(passes, only_picks)) return false;
  View image = node.input(0);
  for (const ResizePass& pass : passes) image = resampled(node, image, pass);
  node.set_output(0, image);
  return true;
}

bool align_boxes(Lowering& node) {
  const ElementType element = node.op.element(0);
  if (!is_float(element) || !is_number(element) || node.op.element(1) != element ||
      node.op.element(2) != ElementType::int64)
    return false;
  const RoiAttributes form(node.op);
  const View result = node.output(0);
  const Dims& made = result.dims();
  const Dims& dims = node.input_dims(0);
  const auto nest = nest_of<4>(counting_loops(made));
  add_kernel(node.steps, {result, node.dense_input(0), node.dense_input(1), node.dense_input(2)},
             computing_on_floats(element,
                                 [&]<class T>(T) {
                                   return AlignBoxes<T>{nest,
                                                        nest.iterations(),
                                                        element,
                                                        form,
                                                        {dims[0], dims[1], dims[2], dims[3]},
                                                        {made[2], made[3]}};
                                 }),
             true);
  return true;
}

}  // namespace

void add_image_ops(TunedKernels& ops) {
  ops.insert({{"AveragePool", pool},
              {"Conv", convolution},
              {"ConvTranspose", convolution},
              {"MaxPool", pool},
              {"Resize", resize},
              {"RoiAlign", align_boxes},
              {"Upsample", resize}});
}

}  // namespace shapewright::exec::gpu
