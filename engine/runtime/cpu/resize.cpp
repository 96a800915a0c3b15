// Resize and Upsample, one axis after another, with the axes in the order that they have in memory.
#include "engine/ops/spatial/resize.h"

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/simd/rows.h"

namespace shapewright::exec {
namespace {

/// Whether each index of the input is just repeated.
bool repeats(const ResizePass& pass, int64_t extent) {
  const int64_t times = std::ssize(pass.taps) / extent;
  int64_t index = 0;
  return times * extent == std::ssize(pass.taps) && std::ranges::all_of(pass.taps, [&](const auto& taps) {
           return taps.size() == 1 && taps[0].index == index++ / times;
         });
}

View add_repeats(SegmentBuilder& steps, const View& image, const Dims& dims) {
  const AxisOrder order = image.layout.order();
  const View result = steps.temporary(image.element, dims, order);
  Layout source{{}, {}, image.layout.offset};
  for (const size_t axis : order) {
    source.dims.insert(source.dims.end(), {image.dims()[axis], dims[axis] / image.dims()[axis]});
    source.strides.insert(source.strides.end(), {image.layout.strides[axis], 0});
  }
  steps.copy(result.with(Layout::dense(source.dims)), image.with(source));
  return result;
}

View add_blend(SegmentBuilder& steps, const View& image, const ResizePass& pass) {
  const AxisOrder order = image.layout.order();
  const View source = steps.dense(converted(steps, image), order);
  Dims dims = source.dims();
  const int64_t extent = std::exchange(dims[pass.axis], std::ssize(pass.taps));
  const int64_t inner = source.layout.strides[pass.axis];
  std::vector<size_t> starts{0};
  std::vector<int64_t> offsets;
  std::vector<float> weights;
  for (const auto& taps : pass.taps) {
    for (const auto& [index, weight] : taps) {
      offsets.push_back(index * inner);
      weights.push_back(static_cast<float>(weight));
    }
    starts.push_back(offsets.size());
  }
  const View result = steps.temporary(ElementType::float32, dims, order);
  steps.add({result, source}, [=, lines = result.size() / inner, length = dims[pass.axis],
                               correlate = row_kernels().correlate, &threads = steps.threads()](Operands at) {
    threads.for_ranges(lines, lines * (8 * inner + 64), [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin, outer = begin / length, index = begin % length; line < end; ++line) {
        correlate({floats(at[0]) + line * inner, static_cast<size_t>(inner)},
                  floats(at[1]) + outer * extent * inner,
                  std::span(offsets).subspan(starts[index], starts[index + 1] - starts[index]),
                  &weights[starts[index]]);
        if (++index < length) continue;
        index = 0;
        ++outer;
      }
    });
  });
  return result;
}

bool resize(Lowering& node) {
  const std::vector<ResizePass> passes = resize_passes(node.op);
  const Dims& dims = node.input_dims(0);
  if (std::ranges::all_of(passes, [&](const ResizePass& pass) { return repeats(pass, dims[pass.axis]); }))
    return set_result(node, add_repeats(node.steps, node.input(0), node.op.output_dims(0)));
  const auto extrapolates = [](const ResizePass& pass) {
    return std::ranges::any_of(pass.taps, [](const auto& taps) { return taps.empty(); });
  };
  if (!is_narrow_float(node.op.element(0)) || std::ranges::any_of(passes, extrapolates)) return false;
  View image = node.input(0);
  for (const ResizePass& pass : passes) image = add_blend(node.steps, image, pass);
  return set_result(node, image);
}

}  // namespace

void add_resize_kernels(TunedKernels& kernels) { kernels.insert({{"Resize", resize}, {"Upsample", resize}}); }

}  // namespace shapewright::exec
