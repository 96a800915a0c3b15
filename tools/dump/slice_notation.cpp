#include "tools/dump/slice_notation.h"

#include <algorithm>

#include "engine/ops/slice.h"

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
  Phrase phrase;
  add_each(phrase << "[", cuts, [&](const Phrase& cut) { phrase << cut; });
  return phrase << "]";
}

}  // namespace

bool is_slice(const NodeView& node) {
  return (node.is("Slice") || (node.op == kStaticSlice && node.domain == kOwnDomain)) &&
         !node.inputs.empty() && node.inputs[0] && node.outputs.size() == 1;
}

Phrase slice_notation(const NodeView& node) {
  if (!is_slice(node)) return {};
  const std::optional<Shape>& shape = node.inputs[0]->type.shape;
  try {
    return shape ? notation_of(node, *shape) : Phrase{};
  } catch (const ExprOverflow&) {
    return {};
  }
}

}  // namespace shapewright::dump
