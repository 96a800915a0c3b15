// Ops that copy their inputs into parts of a larger tensor: Concat, Pad and Tile.
#include "engine/ops/movement/pad.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

/// Channels that come last in memory stay there. Any other result is row-major, as the caller will want it.
View temporary_like(SegmentBuilder& steps, const View& like, const Dims& dims) {
  const AxisOrder order = like.layout.order();
  const auto is_long = [&](size_t axis) { return like.dims()[axis] > 1; };
  const auto last = std::find_if(order.rbegin(), order.rend(), is_long);
  const bool keeps_order =
      !steps.works_on_device && like.size() > 0 && last != order.rend() &&
      std::any_of(order.begin(), order.end(), [&](size_t axis) { return axis > *last && is_long(axis); });
  return keeps_order ? steps.temporary(like.element, dims, order) : steps.temporary(like.element, dims);
}

bool concat(Lowering& node) {
  std::vector<View> parts;
  parts.reserve(node.op.input_count());
  for (size_t index = 0; index < node.op.input_count(); ++index) parts.push_back(node.input(index));
  node.set_output(0, joined(node.steps, parts, concat_axis(node.op, parts[0].layout.rank())));
  return true;
}

/// Fills `target`, which is padded on `axis` alone and whose middle is filled, one run of even steps at a
/// time.
void fill_margins(SegmentBuilder& steps, const View& target, size_t axis, int64_t before, int64_t extent,
                  PadMode mode) {
  const int64_t length = target.dims()[axis];
  const auto source_of = [&](int64_t index) {
    return before + pad_source(index, extent, before, length - extent - before, mode).value_or(0);
  };
  for (auto [index, end] : {std::pair<int64_t, int64_t>{0, before}, {before + extent, length}}) {
    while (index < end) {
      const int64_t first = source_of(index);
      const int64_t step = index + 1 < end ? source_of(index + 1) - first : 0;
      int64_t count = 1;
      while (index + count < end && source_of(index + count) == first + count * step) ++count;
      steps.copy(target.with(target.layout.sliced(axis, index, count)),
                 target.with(target.layout.sliced(axis, first, count, step)));
      index += count;
    }
  }
}

bool pad(Lowering& node) {
  const std::vector<PadAmounts> amounts = pad_amounts(node.op);
  const PadMode mode = pad_mode(node.op);
  const View source = node.input(0);
  const auto is_usual = [&](const PadAmounts& amount, int64_t extent) {
    return std::min(amount.before.offset(), amount.after.offset()) >= 0 &&
           (mode == PadMode::constant || mode == PadMode::edge ||
            std::max(amount.before.offset(), amount.after.offset()) < extent);
  };
  if (node.op.opset() < 11 || !std::ranges::equal(amounts, source.dims(), is_usual)) return false;
  const View value = node.op.has_input(2) ? node.input(2) : zero_of(node.steps, source.element);
  if (value.size() != 1 || value.element != source.element) return false;
  if (node.op.output_dims(0) == source.dims()) {
    node.set_output(0, source);
    return true;
  }
  if (mode == PadMode::constant) {
    Dims before;
    for (const PadAmounts& amount : amounts) before.push_back(amount.before.offset());
    node.set_output(0, surrounded(node.steps, source, before, node.op.output_dims(0),
                                  value.with(value.layout.axes(0, 0))));
    return true;
  }
  const View whole = temporary_like(node.steps, source, node.op.output_dims(0));
  node.set_output(0, whole);
  View filled = whole;
  for (size_t axis = 0; axis < amounts.size(); ++axis)
    filled.layout = filled.layout.sliced(axis, amounts[axis].before.offset(), source.dims()[axis]);
  node.steps.copy(filled, source);
  for (size_t axis = amounts.size(); axis-- > 0;) {
    const int64_t before = amounts[axis].before.offset();
    filled.layout = filled.layout.sliced(axis, -before, whole.dims()[axis]);
    fill_margins(node.steps, filled, axis, before, source.dims()[axis], mode);
  }
  return true;
}

bool tile(Lowering& node) {
  if (node.op.opset() < 6) return false;
  const View source = node.input(0);
  const View whole = node.output(0);
  Layout repeated{{}, {}, source.layout.offset};
  for (size_t axis = 0; axis < source.layout.rank(); ++axis) {
    repeated.dims.insert(repeated.dims.end(),
                         {whole.dims()[axis] / source.dims()[axis], source.dims()[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, source.layout.strides[axis]});
  }
  node.steps.copy(whole.with(Layout::dense(repeated.dims)), source.with(repeated));
  return true;
}

}  // namespace

View joined(SegmentBuilder& steps, std::span<const View> parts, size_t axis) {
  const View& largest = *std::ranges::max_element(parts, {}, &View::size);
  Dims dims = largest.dims();
  dims[axis] = 0;
  for (const View& part : parts) dims[axis] += part.dims()[axis];
  const View whole = temporary_like(steps, largest, dims);
  for (int64_t start = 0; const View& part : parts) {
    if (part.element != whole.element) throw CannotRun{"it joins tensors of different types"};
    steps.copy(whole.with(whole.layout.sliced(axis, start, part.dims()[axis])), part);
    start += part.dims()[axis];
  }
  return whole;
}

View surrounded(SegmentBuilder& steps, const View& inner, const Dims& before, const Dims& dims,
                const View& fill) {
  // On the host a large tensor is written once, and its margins take a step each.
  constexpr int64_t kLarge = 8192;
  const View whole = temporary_like(steps, inner, dims);
  const bool fills_margins = !steps.works_on_device && whole.size() > kLarge;
  if (!fills_margins) steps.copy(whole, fill);
  Layout rest = whole.layout;
  for (const size_t axis : whole.layout.order()) {
    const int64_t end = before[axis] + inner.dims()[axis];
    if (fills_margins) {
      steps.copy(whole.with(rest.sliced(axis, 0, before[axis])), fill);
      steps.copy(whole.with(rest.sliced(axis, end, dims[axis] - end)), fill);
    }
    rest = rest.sliced(axis, before[axis], inner.dims()[axis]);
  }
  steps.copy(whole.with(rest), inner);
  return whole;
}

void add_concat_kernels(TunedKernels& kernels) {
  kernels.insert({{"Concat", concat}, {"Pad", pad}, {"Tile", tile}});
}

}  // namespace shapewright::exec
