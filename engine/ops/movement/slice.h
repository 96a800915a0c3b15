// The two slices. The dynamic slice clamps its bounds as its dialect does; the static-with-axes slice lists
// the axes that it cuts, each with a window that is in bounds. Both get their shape from `apply_windows`.
#pragma once

#include "engine/ops/context.h"
#include "engine/ops/movement/slice_window.h"

namespace shapewright {

/// The op of the static-with-axes slice, in kOwnDomain. It has one input, the integer attribute `axes` and
/// the expression attributes `starts`, `counts` and `steps`.
inline constexpr std::string_view kStaticSlice = "StaticSlice";
inline bool is_static_slice(const Node& node) { return node.op == kStaticSlice && node.domain == kOwnDomain; }

using Window = WindowOf<Expr>;
using Bounds = BoundsOf<Expr>;

/// What `bounds` pick of an axis of length `extent`. The step is not 0.
Window clamp_bounds(Expr extent, const Bounds& bounds, SliceDialect dialect = SliceDialect::onnx);

/// The condition that every index of `window` is in [0, extent).
Expr in_bounds(Expr extent, const Window& window);
/// The condition that two windows pick the same indices in the same order.
Expr same_indices(const Window& a, const Window& b);

template <class Cut>
struct AxisCut {
  size_t axis;
  Cut cut;
};

/// The bounds of a `Slice` node at any opset, axes counted from 0. Nothing if the axes are not constant or
/// the number of bounds is not known.
std::optional<std::vector<AxisCut<Bounds>>> slice_bounds(const OpContext& op);
/// The windows of a `StaticSlice` node on an input of rank `rank`.
std::vector<AxisCut<Window>> static_slice_windows(const Node& node, size_t rank);

/// Sets output `output` to these windows of input 0; all other axes keep their dimensions.
void apply_windows(OpContext& op, size_t output, std::span<const AxisCut<Window>> windows);

}  // namespace shapewright
