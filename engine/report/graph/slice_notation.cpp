// A slice as Python writes it.
#include <algorithm>

#include "engine/ops/movement/slice_dialects.h"
#include "engine/ops/op.h"
#include "engine/report/graph/catalog.h"

namespace shapewright::dump {
namespace {

using List = std::optional<std::vector<Expr>>;

/// From input `index` or else the attribute `name`; `absent` if the node has neither.
List list_of(const NodeView& node, size_t index, std::string_view name, List absent = std::nullopt) {
  if (const TensorView* input = index < node.inputs.size() ? node.inputs[index] : nullptr)
    return input->contents ? integers_of(*input->contents) : std::nullopt;
  const auto attribute = std::ranges::find(node.attributes, name, &AttributeView::name);
  if (attribute == node.attributes.end()) return absent;
  if (const auto* numbers = std::get_if<std::vector<int64_t>>(&attribute->data))
    return std::vector<Expr>(numbers->begin(), numbers->end());
  const auto* sizes = std::get_if<std::vector<Expr>>(&attribute->data);
  return sizes ? List(*sizes) : std::nullopt;
}

Phrase bracketed(const std::vector<Phrase>& cuts) {
  Phrase phrase;
  add_each(phrase << "[", cuts, [&](const Phrase& cut) { phrase << cut; });
  return phrase << (cuts.empty() ? "...]" : "]");
}

Phrase cut_of(const Bounds& bounds) {
  const bool up = bounds.step.is_constant() && bounds.step.offset() > 0;
  const bool down = bounds.step.is_constant() && bounds.step.offset() < 0;
  // Going down, ONNX Runtime reads the greatest end as "through index 0".
  const bool is_open = bounds.end == kInt64Max || bounds.end == INT32_MAX ||
                       (down && bounds.end.is_constant() && bounds.end.offset() <= -INT32_MAX);
  Phrase cut;
  if (!(up && bounds.start == 0) && !(down && bounds.start == -1)) cut << bounds.start;
  cut << ":";
  if (!is_open) cut << bounds.end;
  if (bounds.step != 1) cut << ":" << bounds.step;
  return cut;
}

/// Going down, the end is counted from the back, where "before index 0" has a number.
std::optional<Expr> end_of(const Window& window, Expr extent) {
  if (!window.step.is_constant()) return std::nullopt;
  const Expr end = window.start + window.count * window.step;
  if (window.step.offset() > 0) return end == extent ? Expr(kInt64Max) : end;
  return lt(end, 0) == 1 && window.count != 0 ? Expr(kInt64Min) : end - extent;
}

Phrase notation_of(const NodeView& node, const Shape& shape) {
  const bool is_static = node.op == kStaticSlice;
  const List starts = list_of(node, 1, "starts");
  const List ends = list_of(node, 2, is_static ? "counts" : "ends");
  if (!starts || !ends) return {};
  std::vector<Expr> leading(starts->size());
  for (int64_t axis = 0; Expr & entry : leading) entry = axis++;
  const List axes = list_of(node, 3, "axes", leading);
  const List steps = list_of(node, 4, "steps", std::vector<Expr>(starts->size(), 1));
  if (!axes || !steps || ends->size() != starts->size() || axes->size() != starts->size() ||
      steps->size() != starts->size())
    return {};

  const int64_t rank = std::ssize(shape);
  std::vector<Phrase> cuts(shape.size(), Phrase{} << ":");
  for (size_t index = 0; index < starts->size(); ++index) {
    const auto listed = (*axes)[index].constant();
    if (!listed || *listed < -rank || *listed >= rank) return {};
    const int64_t axis = *listed < 0 ? *listed + rank : *listed;
    const Window given{(*starts)[index], (*ends)[index], (*steps)[index]};
    const auto end = is_static ? end_of(given, shape[axis]) : given.count;
    if (!end) return {};
    cuts[axis] = cut_of({given.start, *end, given.step});
  }
  return bracketed(cuts);
}

bool has_bit(const NodeView& node, std::string_view mask, size_t index) {
  const auto attribute = std::ranges::find(node.attributes, mask, &AttributeView::name);
  const auto* bits = attribute == node.attributes.end() ? nullptr : std::get_if<int64_t>(&attribute->data);
  return bits && ((*bits >> index) & 1) != 0;
}

/// TensorFlow's encoding is Python's index, entry by entry.
Phrase strided_notation(const NodeView& node) {
  const List begins = list_of(node, 1, "");
  const List ends = list_of(node, 2, "");
  const List steps = list_of(node, 3, "");
  if (!begins || !ends || !steps || ends->size() != begins->size() || steps->size() != begins->size())
    return {};
  std::vector<Phrase> cuts(begins->size());
  for (size_t index = 0; index < cuts.size(); ++index) {
    Phrase& cut = cuts[index];
    if (has_bit(node, "ellipsis_mask", index)) {
      cut << "...";
    } else if (has_bit(node, "new_axis_mask", index)) {
      cut << "None";
    } else if (has_bit(node, "shrink_axis_mask", index)) {
      cut << (*begins)[index];
    } else {
      if (!has_bit(node, "begin_mask", index)) cut << (*begins)[index];
      cut << ":";
      if (!has_bit(node, "end_mask", index)) cut << (*ends)[index];
      if ((*steps)[index] != 1) cut << ":" << (*steps)[index];
    }
  }
  return bracketed(cuts);
}

Phrase sized_notation(const NodeView& node) {
  const List begins = list_of(node, 1, "");
  const List sizes = list_of(node, 2, "");
  if (!begins || !sizes || sizes->size() != begins->size()) return {};
  std::vector<Phrase> cuts;
  for (size_t axis = 0; axis < begins->size(); ++axis) {
    const Expr size = (*sizes)[axis];
    if (size != -1 && size.range().low < 0) return {};  // it may or may not mean "to the end"
    cuts.push_back(cut_of({(*begins)[axis], size == -1 ? Expr(kInt64Max) : (*begins)[axis] + size, 1}));
  }
  return bracketed(cuts);
}

}  // namespace

bool is_slice(const NodeView& node) {
  const Op* op = find_op(node.domain, node.op);
  return op && op->has(Trait::slice) && !node.inputs.empty() && node.inputs[0] && node.outputs.size() == 1;
}

Phrase slice_notation(const NodeView& node) {
  if (!is_slice(node)) return {};
  const std::optional<Shape>& shape = node.inputs[0]->type.shape;
  try {
    if (node.op == kStridedSlice) return strided_notation(node);
    if (node.op == kSizedSlice) return sized_notation(node);
    return shape ? notation_of(node, *shape) : Phrase{};
  } catch (const ExprOverflow&) {
    return {};
  }
}

}  // namespace shapewright::dump
