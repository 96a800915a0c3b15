#include "engine/rewrite/axis_ops.h"

namespace shapewright {
namespace {

using Listed = std::optional<std::vector<AxisCut<AxisParameters>>>;

template <class Cut>
Listed as_parameters(const std::vector<AxisCut<Cut>>& cuts) {
  Listed listed(std::in_place);
  for (const auto& [axis, cut] : cuts) {
    const auto& [first, second, third] = cut;
    listed->push_back({axis, {first, second, third}});
  }
  return listed;
}

Window as_window(Expr /*extent*/, const AxisParameters& p) { return {p[0], p[1], p[2]}; }

constexpr AxisOp kDynamic{
    "Slice",
    "",
    [](Expr /*extent*/) {
      return AxisParameters{0, kInt64Max, 1};
    },
    [](Expr /*extent*/, const AxisParameters& p) { return ne(p[2], 0); },
    [](Expr extent, const AxisParameters& p) {
      return clamp_bounds(extent, {p[0], p[1], p[2]});
    },
    [](const OpContext& op) {
      const auto bounds = slice_bounds(op);
      return bounds ? as_parameters(*bounds) : std::nullopt;
    },
};

constexpr AxisOp kStatic{
    kStaticSlice,
    kOwnDomain,
    [](Expr extent) {
      return AxisParameters{0, extent, 1};
    },
    [](Expr extent, const AxisParameters& p) {
      return ne(p[2], 0) && in_bounds(extent, as_window(extent, p));
    },
    as_window,
    [](const OpContext& op) { return as_parameters(static_slice_windows(op.node(), op.shape(0).size())); },
};

}  // namespace

const AxisOp* find_axis_op(std::string_view name) {
  return name == kDynamic.name ? &kDynamic : name == kStatic.name ? &kStatic : nullptr;
}

}  // namespace shapewright
