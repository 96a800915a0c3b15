// MaxPool and AveragePool, as a chain over the taps of all windows, one axis after another.
#include "engine/runtime/cpu/pooling.h"

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

constexpr int64_t kMostTaps = 256;

View fold_windows(SegmentBuilder& steps, View image, WindowAxes axes, Map combine, const View& fill) {
  image = pad_for(steps, image, axes, fill);
  for (size_t index = 2; const WindowAxis& axis : axes) {
    const auto tap = [&, from = image](int64_t number) {
      return from.with(from.layout.sliced(index, number * axis.dilation, axis.output.offset(), axis.stride));
    };
    image = tap(0);
    for (int64_t number = 1; number < axis.kernel.offset(); ++number)
      image = add_map(steps, combine, {image, tap(number)}, image.element);
    ++index;
  }
  return image;
}

/// How many of each window's taps count, along one axis.
std::vector<float> tap_counts(const WindowAxis& axis, bool counts_padding) {
  const int64_t low = counts_padding ? -axis.pad_begin.offset() : 0;
  const int64_t high = (counts_padding ? axis.input + axis.pad_end : axis.input).offset();
  std::vector<float> counts(axis.output.offset());
  for (int64_t first = -axis.pad_begin.offset(); float& count : counts) {
    for (int64_t at = first; at < first + axis.reach().offset(); at += axis.dilation)
      count += at >= low && at < high ? 1 : 0;
    count = std::max(count, 1.0F);
    first += axis.stride;
  }
  return counts;
}

bool can_pool(const WindowAxes& axes) {
  return are_usual(axes) &&
         std::ranges::all_of(axes, [](const WindowAxis& axis) { return axis.kernel.offset() <= kMostTaps; });
}

bool maximum_pool(Lowering& node) {
  const ElementType element = node.op.element(0);
  const bool is_byte = is_integer(element) && bit_width(element) == 8;
  if ((!node.has_tuned_floats() && !is_byte) || node.op.has_output(1)) return false;
  const WindowAxes axes = pooling_axes(node.op, node.op.shape(0));
  if (!can_pool(axes)) return false;
  SegmentBuilder& steps = node.steps;
  const View image = is_byte ? node.input(0) : converted(steps, node.input(0));
  const View least = is_byte ? steps.scalar<int8_t>(element, element == ElementType::int8 ? INT8_MIN : 0)
                             : steps.scalar(std::numeric_limits<float>::lowest());
  return set_result(node, fold_windows(steps, image, axes, Map::maximum, least));
}

bool average_pool(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  const auto result = add_average_pool(node, node.input(0), averaged_axes(node.op, node.op.shape(0)));
  return result && set_result(node, *result);
}

}  // namespace

std::optional<View> add_average_pool(Lowering& node, const View& image, const WindowAxes& axes) {
  if (!can_pool(axes)) return std::nullopt;
  SegmentBuilder& steps = node.steps;
  View result = fold_windows(steps, converted(steps, image), axes, Map::add, steps.scalar(0));
  float even = 1;
  for (size_t index = 2; const WindowAxis& axis : axes) {
    const std::vector<float> counts = tap_counts(axis, node.op.int_attribute("count_include_pad", 0) != 0);
    if (std::ranges::count(counts, counts[0]) == std::ssize(counts)) {
      even *= counts[0];
    } else {
      const View divisors = steps.fixed(
          make_tensor(ElementType::float32, {std::ssize(counts)}, std::as_bytes(std::span(counts))));
      result = add_map(steps, Map::divide, {result, along_axis(steps, divisors, result.dims(), index)});
    }
    ++index;
  }
  return add_map(steps, Map::divide, {result, steps.scalar(even)});
}

void add_pooling_kernels(TunedKernels& kernels) {
  kernels.insert({{"AveragePool", average_pool}, {"MaxPool", maximum_pool}});
}

}  // namespace shapewright::exec
