#include "engine/ops/movement/slice.h"

#include <fmt/core.h>

#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

template <class Cut>
void reject_repeated_axes(const std::vector<AxisCut<Cut>>& cuts, size_t rank) {
  std::vector<bool> seen(rank);
  for (const auto& [axis, cut] : cuts) {
    if (seen[axis]) throw CannotRun{fmt::format("axis {} is listed twice", axis)};
    seen[axis] = true;
  }
}

/// Operand `index` of a `Slice`, which was an attribute before opset 10. `absent` stands in for a missing
/// one.
std::optional<std::vector<Expr>> slice_operand(const OpContext& op, size_t index, std::string_view name,
                                               std::optional<std::vector<Expr>> absent) {
  if (op.opset() >= 10) return op.has_input(index) || !absent ? op.integers(index) : absent;
  if (const auto values = op.ints_attribute(name)) return std::vector<Expr>(values->begin(), values->end());
  if (!absent) throw CannotRun{fmt::format("attribute '{}' is missing", name)};
  return absent;
}

/// For bounds that cannot be read: only the axes that are surely not listed keep their dimensions.
void slice_opaquely(OpContext& op) {
  Shape shape = op.shape(0);
  const auto axes = op.has_input(3) ? op.constant_integers(3) : std::nullopt;
  const auto listed = axes ? listed_axes(*axes, shape.size()) : std::vector<bool>(shape.size(), true);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (listed[axis]) shape[axis] = op.fresh_size(Freshness::data, 0, shape[axis]);
  }
  op.set_shape(0, shape);
}

void dynamic_slice(OpContext& op) try {
  op.set_element(0, op.element(0));
  if (op.has_input(4)) {
    for (const Expr step : op.integers(4).value_or(Shape{})) op.require(ne(step, 0), "a step is 0");
  }
  const auto cuts = slice_bounds(op);
  if (!cuts) return slice_opaquely(op);
  std::vector<AxisCut<Window>> windows;
  for (const auto& [axis, bounds] : *cuts) {
    const Expr extent = op.shape(0)[axis];
    Window window = clamp_bounds(extent, bounds);
    window.count = op.abbreviate(window.count, extent);
    windows.push_back({axis, window});
  }
  apply_windows(op, 0, windows);
} catch (const ExprOverflow&) {
  slice_opaquely(op);
}

void static_slice(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& shape = op.shape(0);
  auto windows = static_slice_windows(op.node(), shape.size());
  for (AxisCut<Window>& entry : windows) {
    Window& window = entry.cut;
    window = {op.simplify(window.start), op.simplify(window.count), op.simplify(window.step)};
    op.require(ne(window.step, 0), "a step is 0");
    op.require(in_bounds(shape[entry.axis], window), [&] {
      return fmt::format("{} elements from {} in steps of {} leave axis {} of {}", to_string(window.count),
                         to_string(window.start), to_string(window.step), entry.axis, to_string(shape));
    });
  }
  apply_windows(op, 0, windows);
}

}  // namespace

Window clamp_bounds(Expr extent, const Bounds& bounds, SliceDialect dialect) {
  return SlicedAxis(extent).clamped(bounds, dialect);
}

Expr in_bounds(Expr extent, const Window& window) {
  if (window.count == 0) return 1;
  const auto inside = [&](Expr index) { return ge(index, 0) && lt(index, extent); };
  const Expr last = window.start + (window.count - 1) * window.step;
  return eq(window.count, 0) || (gt(window.count, 0) && inside(window.start) && inside(last));
}

Expr same_indices(const Window& a, const Window& b) {
  return eq(a.count, b.count) && (le(a.count, 0) || eq(a.start, b.start)) &&
         (le(a.count, 1) || eq(a.step, b.step));
}

std::optional<std::vector<AxisCut<Bounds>>> slice_bounds(const OpContext& op) {
  const size_t rank = op.shape(0, 1, SIZE_MAX).size();
  const auto starts = slice_operand(op, 1, "starts", std::nullopt);
  const auto ends = slice_operand(op, 2, "ends", std::nullopt);
  if (!starts || !ends) return std::nullopt;
  std::vector<Expr> leading(starts->size());
  for (int64_t axis = 0; Expr & entry : leading) entry = axis++;
  const auto axes = slice_operand(op, 3, "axes", leading);
  const auto steps = slice_operand(op, 4, "steps", std::vector<Expr>(starts->size(), 1));
  if (!axes || !steps || !constants_of(*axes)) return std::nullopt;
  if (ends->size() != starts->size() || axes->size() != starts->size() || steps->size() != starts->size()) {
    throw CannotRun{fmt::format("it has {} starts, {} ends, {} axes and {} steps", starts->size(),
                                ends->size(), axes->size(), steps->size())};
  }
  std::vector<AxisCut<Bounds>> cuts;
  cuts.reserve(starts->size());
  for (size_t index = 0; index < starts->size(); ++index) {
    cuts.push_back({OpContext::axis((*axes)[index].offset(), rank),
                    {(*starts)[index], (*ends)[index], (*steps)[index]}});
  }
  reject_repeated_axes(cuts, rank);
  return cuts;
}

std::vector<AxisCut<Window>> static_slice_windows(const Node& node, size_t rank) {
  const auto* axes = node.attribute<std::vector<int64_t>>("axes");
  const auto list = [&](std::string_view name) -> const std::vector<Expr>& {
    const auto* values = node.attribute<std::vector<Expr>>(name);
    if (!axes || !values || values->size() != axes->size()) {
      throw CannotRun{fmt::format("attribute '{}' must have one expression for each of 'axes'", name)};
    }
    return *values;
  };
  const auto& starts = list("starts");
  const auto& counts = list("counts");
  const auto& steps = list("steps");
  std::vector<AxisCut<Window>> windows;
  windows.reserve(starts.size());
  for (size_t index = 0; index < starts.size(); ++index) {
    windows.push_back({OpContext::axis((*axes)[index], rank), {starts[index], counts[index], steps[index]}});
  }
  reject_repeated_axes(windows, rank);
  return windows;
}

void apply_windows(OpContext& op, size_t output, std::span<const AxisCut<Window>> windows) {
  Shape shape = op.shape(0);
  std::vector<AxisMap> maps(shape.size());
  for (int axis = 0; AxisMap & map : maps) map.axis = axis++;
  for (const auto& [axis, window] : windows) {
    shape[axis] = window.count;
    maps[axis].start = window.count == 0 ? 0 : window.start;
    maps[axis].step = le(window.count, 1) == 1 ? 1 : window.step;  // a huge step must not reach a stride
  }
  op.set_tensor(output, op.element(0), std::move(shape));
  op.set_movement(output, {0, std::move(maps)});
}

OpList slice_ops() {
  static constexpr Op kOps[] = {
      {"Slice", dynamic_slice, eval::move_elements, Trait::moves_elements | Trait::slice,
       Accepts::fixed_width},
      {"shapewright.StaticSlice", static_slice, eval::move_elements, Trait::moves_elements | Trait::slice,
       Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
