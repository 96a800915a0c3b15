// MaxPool and AveragePool, one tap of all windows at a time.
#include <utility>

#include "engine/runtime/cpu/elementwise.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

constexpr int64_t kMostTaps = 256;

bool pool(Lowering& node, Map combine) {
  if (!node.is_float32() || node.op.has_output(1)) return false;
  const WindowAxes axes = pooling_axes(node.op, node.op.shape(0));
  const auto dims = padded_dims({node.input_dims(0)[0], node.input_dims(0)[1]}, axes);
  // An average over padding has a divisor for each window.
  if (!dims || (combine == Map::add && *dims != node.input_dims(0))) return false;
  Expr taps = 1;
  for (const WindowAxis& axis : axes) taps = min(taps * axis.kernel, kMostTaps + 1);
  if (taps.offset() > kMostTaps) return false;

  SegmentBuilder& steps = node.steps;
  const View padded = with_padding(steps, node.input(0), axes, *dims, std::numeric_limits<float>::lowest());
  const Layout windows = windows_of(padded.layout, axes);
  Layout tap = windows;
  for (Dims* list : {&tap.dims, &tap.strides})
    list->erase(list->begin() + 2, list->begin() + 2 + axes.size());
  const View result = node.output(0);
  bool is_first = true;
  for_each_offset(merge_loops(std::array{windows.axes(2, 2 + axes.size())}), 0, taps.offset(),
                  [&](const Offsets& at) {
                    tap.offset = windows.offset + at[0];
                    if (std::exchange(is_first, false)) return steps.copy(result, padded.with(tap));
                    add_map(steps, combine, {result, result, steps.dense(padded.with(tap))});
                  });
  if (combine == Map::add)
    add_map(steps, Map::divide, {result, result, steps.scalar(static_cast<float>(taps.offset()))});
  return true;
}

}  // namespace

void add_pooling_kernels(TunedKernels& kernels) {
  kernels.emplace("AveragePool", [](Lowering& node) { return pool(node, Map::add); });
  kernels.emplace("MaxPool", [](Lowering& node) { return pool(node, Map::maximum); });
}

}  // namespace shapewright::exec
