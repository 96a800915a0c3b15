// Ops that copy their inputs into parts of a larger tensor: Concat, Pad and Tile.
#include "engine/ops/movement/pad.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

bool concat(Lowering& node) {
  const View whole = node.output(0);
  const size_t axis = concat_axis(node.op, whole.layout.rank());
  int64_t start = 0;
  for (size_t index = 0; index < node.op.input_count(); ++index) {
    const View part = node.input(index);
    node.steps.copy(whole.with(whole.layout.sliced(axis, start, part.dims()[axis])), part);
    start += part.dims()[axis];
  }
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
  const std::array<std::byte, 16> zero{};
  View value = node.op.has_input(2)
                   ? node.input(2)
                   : node.steps.fixed(make_tensor(source.element, {}, std::span(zero).first(source.width())));
  if (value.size() != 1 || value.element != source.element) return false;
  if (node.op.output_dims(0) == source.dims()) {
    node.set_output(0, source);
    return true;
  }
  const View whole = node.output(0);
  View filled = whole;
  for (size_t axis = 0; axis < amounts.size(); ++axis)
    filled.layout = filled.layout.sliced(axis, amounts[axis].before.offset(), source.dims()[axis]);
  if (mode == PadMode::constant) node.steps.copy(whole, value.with(value.layout.axes(0, 0)));
  node.steps.copy(filled, source);
  for (size_t axis = amounts.size(); axis-- > 0 && mode != PadMode::constant;) {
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

void add_concat_kernels(TunedKernels& kernels) {
  kernels.insert({{"Concat", concat}, {"Pad", pad}, {"Tile", tile}});
}

}  // namespace shapewright::exec
