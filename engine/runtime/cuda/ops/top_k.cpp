#include "engine/runtime/cuda/ops/top_k.h"

#include <utility>

#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec::gpu {
namespace {

/// A shorter part would move more bytes for its tallies than for its elements.
constexpr int64_t kLeastPart = 16384;
constexpr int64_t kEnoughBlocks = 256;

}  // namespace

TopK::TopK(SegmentBuilder& steps, const Node& node, const View& rows, size_t axis, bool largest, Extent k,
           const View& count, int64_t limit)
    : node_(node),
      axis_(axis),
      ranking_{rows.size() / rows.dims().back(),
               rows.dims().back(),
               Order(rows.element, largest),
               static_cast<int>(rows.width()),
               k,
               limit},
      operands_(Ranking::kState, rows) {
  Dims dims = rows.dims();
  dims.back() = k.bound;
  operands_[Ranking::kCount] = count;
  operands_[Ranking::kValues] = steps.temporary(rows.element, dims);
  operands_[Ranking::kIndices] = steps.temporary(ElementType::int64, dims);
}

View TopK::result(bool indices) const {
  return operands_[indices ? Ranking::kIndices : Ranking::kValues].swapped_with_last(axis_);
}

bool TopK::makes(const View& view) const {
  for (int slice = 0; slice < slices_; ++slice) {
    if (view.block == operands_[Ranking::kSlices + 3 * slice].block) return true;
  }
  return view.block == operands_[Ranking::kValues].block || view.block == operands_[Ranking::kIndices].block;
}

std::optional<View> TopK::join(SegmentBuilder& steps, const View& source, Bounds bounds, const View& starts,
                               const View& ends) {
  const bool takes_indices = source.block == operands_[Ranking::kIndices].block;
  const View whole = result(takes_indices);
  if (slices_ == Ranking::kMostSlices || makes(starts) || makes(ends) || source.block != whole.block ||
      source.dims() != whole.dims() || source.layout.strides != whole.layout.strides ||
      source.layout.offset != 0 || bounds.axes[axis_].source.cell != ranking_.k.cell)
    return std::nullopt;
  for (size_t index = 0; index < source.dims().size(); ++index) {
    // A window of steps of 1 that is as long as its axis is that axis.
    const Bounds::Axis& axis = bounds.axes[index];
    if (index != axis_ && (axis.result.cell != 0 || axis.result.bound != axis.source.bound))
      return std::nullopt;
  }
  Dims dims = operands_[Ranking::kValues].dims();
  dims.back() = bounds.axes[axis_].result.bound;
  const int first = Ranking::kSlices + 3 * slices_;
  bounds.first_list = first + 1;
  bounds.lists = 2;
  ranking_.slices.at(slices_++) = {bounds, static_cast<int>(axis_), takes_indices};
  operands_[first] = steps.temporary(source.element, dims);
  operands_[first + 1] = starts;
  operands_[first + 2] = ends;
  return operands_[first].swapped_with_last(axis_);
}

void TopK::add_steps(SegmentBuilder& steps) const {
  if (ranking_.k.bound == 1 && ranking_.k.cell == 0 && slices_ == 0) {
    return add_search(steps, operands_[Ranking::kIndices], operands_[Ranking::kRows], ranking_.order, false,
                      &operands_[Ranking::kValues]);
  }
  ranking_.order.bits > 32 ? add_selection<uint64_t>(steps) : add_selection<uint32_t>(steps);
}

template <class Key>
void TopK::add_selection(SegmentBuilder& steps) const {
  const int64_t rows = ranking_.rows;
  const int64_t bound = ranking_.k.bound;
  const bool may_decline = ranking_.k.cell != 0 || slices_ > 0;
  if (ranking_.length <= SortShortRows<Key>::kLongest)
    return add_kernel(steps, operands_, {SortShortRows<Key>{ranking_, rows}}, may_decline);
  const int64_t parts = std::max<int64_t>(std::min(ranking_.length / kLeastPart, kEnoughBlocks / rows), 1);
  if (parts == 1 && bound <= Ranking::kTile)
    return add_kernel(steps, operands_, {SelectRows<Key>{{ranking_, rows}}}, may_decline);

  using Select = SelectParts<Key>;
  const int64_t room = std::max<int64_t>(bound, Ranking::kTile);
  const int64_t state_words = rows * static_cast<int64_t>(sizeof(typename Select::State) / sizeof(uint32_t));
  const View state = steps.temporary(ElementType::uint32, {state_words + rows * parts * Select::kLastBins});
  steps.copy(state.with(Layout::dense({state_words})), steps.scalar(ElementType::uint32, uint32_t{0}));
  const Dims entry_bytes{rows, room, sizeof(Entry<Key>)};
  std::vector<View> views = operands_;
  views.insert(views.end(), {state, steps.temporary(ElementType::uint8, entry_bytes)});
  for (int pass = 0; pass <= Select::kPasses; ++pass)
    add_kernel(steps, views, {Select{{ranking_, rows * parts}, parts, room, pass}}, may_decline);
  const int64_t tiles = (room - 1) / Ranking::kTile + 1;
  add_kernel(steps, views, {SortTiles<Key>{ranking_, rows * tiles, tiles, room}});
  // The last merge writes no entries.
  const bool merges_again = bound > Ranking::kTile * MergeRuns<Key>::kWays;
  views.push_back(merges_again ? steps.temporary(ElementType::uint8, entry_bytes) : views.back());
  for (uint64_t run = Ranking::kTile; std::cmp_less(run, bound); run *= MergeRuns<Key>::kWays) {
    add_kernel(steps, views, {MergeRuns<Key>{ranking_, rows * bound, room, std::countr_zero(run)}});
    std::swap(views[Ranking::kEntries], views[Ranking::kMerged]);
  }
}

bool top_k(Lowering& node, Extent k, int64_t limit) {
  SegmentBuilder& steps = node.steps;
  const TopKAttributes form(node.op);
  if (!is_number(node.op.element(0)) || node.input_dims(0)[form.axis] > INT32_MAX) return false;
  steps.add_postponed();
  const View rows = steps.dense(node.input(0).swapped_with_last(form.axis));
  const View count = k.cell == 0 ? rows : node.input(1);
  steps.postponed =
      std::make_shared<TopK>(steps, node.op.node(), rows, form.axis, form.largest, k, count, limit);
  for (size_t index = 0; index < 2; ++index) {
    if (node.op.has_output(index)) node.set_output(index, steps.postponed->result(index == 1));
  }
  return true;
}

bool top_k(Lowering& node) {
  const int64_t k = node.op.output_dims(node.op.has_output(0) ? 0 : 1)[TopKAttributes(node.op).axis];
  return top_k(node, {k}, k);
}

}  // namespace shapewright::exec::gpu
