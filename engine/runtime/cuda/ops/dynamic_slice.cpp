// The dynamic slices, where their bounds or their input's lengths are on the device.
#include "engine/ops/movement/slice_dialects.h"
#include "engine/runtime/cuda/bounded.h"
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/top_k.h"

namespace shapewright::exec::gpu {
namespace {

/// What the node's attributes and constant operands say, whatever its bounds are.
struct Form {
  std::vector<Cut> cuts;     // by axis of the input
  std::vector<int> sources;  // by axis of the output: that of the input, or -1 for a new one
};

Form strided_form(ConcreteContext& op) {
  const auto found = strided_slice_cuts(op);
  if (!found) throw Undetermined{};
  Form form{std::vector<Cut>(op.shape(0).size()), found->sources};
  const std::vector<IndexEntry> entries = index_entries(op, op.constant(1)->size());
  for (int entry = 0; const auto& [axis, window] : found->windows) {
    while (entries[entry] == IndexEntry::ellipsis || entries[entry] == IndexEntry::new_axis) ++entry;
    form.cuts[axis] = {entries[entry] == IndexEntry::shrink ? Cut::Kind::single_index : Cut::Kind::numpy,
                       entry, has_mask_bit(op, "begin_mask", entry), has_mask_bit(op, "end_mask", entry)};
    ++entry;
  }
  return form;
}

/// `op` is defined, so its operands agree in number and its axes are valid.
Form form_of(ConcreteContext& op) {
  if (op.node().op == kStridedSlice) return strided_form(op);
  Form form;
  for (int axis = 0; axis < std::ssize(op.shape(0)); ++axis) {
    form.cuts.push_back({op.node().op == kSizedSlice ? Cut::Kind::sized : Cut::Kind::whole, axis});
    form.sources.push_back(axis);
  }
  if (op.node().op == kSizedSlice) return form;
  const auto listed = slice_bounds(op);
  if (!listed) throw Undetermined{};
  for (int entry = 0; const auto& [axis, bounds] : *listed) form.cuts[axis] = {Cut::Kind::onnx, entry++};
  return form;
}

class BoundedSlice {
 public:
  BoundedSlice(Lowering& node, const Assignment& sizes)
      : node_(node), sizes_(sizes), lists_{1, 2, node.op.node().is("Slice") ? size_t{4} : 3} {
    if (!node.op.has_input(lists_.back())) lists_.pop_back();
    clamp_.lists = static_cast<int>(lists_.size());
  }

  bool lower() {
    if (!define_with_harmless_bounds() || node_.input_dims(0).size() > kMostSlicedRank ||
        bit_width(node_.op.element(0)) < 8 || element_count(node_.input_dims(0)) == 0)
      return false;
    const Form form = form_of(node_.op);
    View source = node_.input(0);
    if (!settle_axes(form, source)) return false;
    Dims dims;
    for (const int axis : form.sources) {
      dims.push_back(axis < 0 ? 1 : clamp_.axes[axis].result.bound);
      node_.output_cells.push_back(axis < 0 ? 0 : clamp_.axes[axis].result.cell);
    }
    const bool is_view = std::ranges::all_of(clamp_.axes, is_uncut);
    const std::optional<View> made = is_view ? source : joined(source);
    node_.set_output(0, node_.steps.reshaped(made ? *made : copied(source), dims));
    return true;
  }

 private:
  static bool is_uncut(const Bounds::Axis& axis) { return axis.cut.kind == Cut::Kind::whole; }

  /// The op's own definition checks all that does not depend on the values of the bounds.
  bool define_with_harmless_bounds() {
    for (size_t list = 0; const size_t input : lists_) {
      const ElementType element = node_.op.element(input);
      if (element != ElementType::int32 && element != ElementType::int64) return false;
      const Dims& dims = node_.input_dims(input);
      if (element_count(dims) > kLargestContents) return false;
      harmless_[list] = make_integer_tensor(element, dims, Dims(element_count(dims), list == 2 ? 1 : 0));
      node_.op.set_input(input, harmless_[list]);
      clamp_.types[list++] = element;
    }
    node_.op.define();
    return node_.op.has_output(0);
  }

  /// Gives each axis its extents. A cut that the host can make becomes part of `source`.
  bool settle_axes(const Form& form, View& source) {
    const bool is_known =
        std::ranges::all_of(lists_, [&](size_t input) { return node_.known(input) != nullptr; });
    const Cells cells = node_.cells(0);
    for (const Cut& cut : form.cuts) {
      const int index = clamp_.rank++;
      Bounds::Axis& axis = clamp_.axes[index] = {cut, {source.dims()[index], cells[index]}, 0, {}};
      if (is_known && !is_uncut(axis) && axis.source.cell == 0) {
        const auto bound = [&](size_t list) {
          return list < lists_.size() ? node_.known(lists_[list])->integer(cut.entry) : 1;
        };
        const Window window = cut.window(axis.source.bound, bound(0), bound(1), bound(2));
        if (window.count < 1) return false;
        source.layout =
            source.layout.sliced(index, window.start, window.count, window.count > 1 ? window.step : 1);
        axis = {{}, {window.count}, 0, {}};
      }
      axis.stride = source.layout.strides[index] * source.width();
      if (is_uncut(axis)) {
        axis.result = axis.source;
      } else if (cut.kind != Cut::Kind::single_index) {
        const auto place = static_cast<size_t>(std::ranges::find(form.sources, index) - form.sources.begin());
        const Interval length = proved_length(node_, place, sizes_);
        axis.result = {std::min(length.high, axis.source.bound),
                       length.is_point() ? 0 : node_.steps.new_cell()};
        if (axis.result.bound < 1 || (!length.is_point() && axis.result.cell == 0)) return false;
      }
    }
    return true;
  }

  bool has_unit_steps() const {
    if (lists_.size() < 3) return true;
    const Tensor* steps = node_.known(lists_[2]);
    for (int64_t index = 0; steps && index < steps->size(); ++index) {
      if (steps->integer(index) != 1) return false;
    }
    return steps != nullptr;
  }

  /// The result, if `source` is of a TopK that can write it at once.
  std::optional<View> joined(const View& source) {
    SegmentBuilder& steps = node_.steps;
    const View starts = node_.dense_input(lists_[0]);
    const View ends = node_.dense_input(lists_[1]);
    if (!steps.postponed || !has_unit_steps()) return std::nullopt;
    return steps.postponed->join(steps, source, clamp_, starts, ends);
  }

  View copied(const View& source) {
    SegmentBuilder& steps = node_.steps;
    steps.add_postponed();  // which may set a length of the source
    Dims dims;
    for (const Bounds::Axis& axis : std::span(clamp_.axes).first(clamp_.rank))
      dims.push_back(axis.result.bound);
    View result = steps.temporary(source.element, dims);
    int64_t row = source.width();
    for (; clamp_.rank > 0; row *= dims[--clamp_.rank]) {
      const Bounds::Axis& last = clamp_.axes[clamp_.rank - 1];
      if (!is_uncut(last) || last.source.cell != 0 || (last.stride != row && last.source.bound != 1)) break;
    }
    // Some axis is cut, so one is left.
    const bool is_adjacent = has_unit_steps() && clamp_.axes[clamp_.rank - 1].stride == row;
    CopyWindows copy{clamp_.rank - (is_adjacent ? 1 : 0)};
    const int64_t longest = is_adjacent ? row * dims[copy.rank] : row;
    int64_t strides = row;
    for (int axis = 0; axis < copy.rank; ++axis) {
      copy.target_strides[axis] = result.layout.strides[axis] * source.width();
      strides |= clamp_.axes[axis].stride;
    }
    std::vector<View> operands{steps.temporary(ElementType::uint8, {sizeof(Windows)})};
    for (const size_t input : lists_) operands.push_back(node_.dense_input(input));
    add_kernel(steps, operands, {ClampBounds{clamp_, copy.rank, row}}, true);
    steps.add_launch({result, source, operands[0]}, [=, rows = result.size() * result.width() / longest](
                                                        Device& device, const Memory& memory) {
      CopyWindows sized = copy;
      sized.unit = widest_unit(strides, memory);
      if (sized.unit < 16 && longest >= kLeastPiecedBytes) sized.unit = 0;
      sized.items = rows * sized.items_in(longest);
      device.launch({sized}, memory);
    });
    return result;
  }

  Lowering& node_;
  const Assignment& sizes_;
  std::vector<size_t> lists_;  // the inputs with the starts, the ends and any steps
  std::array<Tensor, 3> harmless_;
  Bounds clamp_;
};

}  // namespace

bool slice_at_bounds(Lowering& node, const Assignment& sizes) { return BoundedSlice(node, sizes).lower(); }

}  // namespace shapewright::exec::gpu
