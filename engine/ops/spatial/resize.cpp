#include "engine/ops/spatial/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ir/error.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

constexpr size_t kSizesInput = 3;

size_t scales_input(const OpContext& op) { return op.node().is("Resize") && op.opset() >= 11 ? 2 : 1; }

/// Whether an input is left out. Before opset 13, an empty one stood for that.
bool is_absent(const OpContext& op, size_t index) {
  return !op.has_input(index) || (op.has_shape(index) && product(op.shape(index)) == 0);
}

Shape input_shape(OpContext& op) {
  if (op.has_shape(0) || op.has_attribute("axes")) return op.shape(0);
  for (const size_t index : {kSizesInput, scales_input(op)}) {
    const auto list = op.has_input(index) ? op.elements(index) : std::nullopt;
    if (list && !list->empty()) return op.fresh_shape(list->size(), Freshness::unknown);
  }
  return op.shape(0);
}

std::vector<size_t> resized_axes(const OpContext& op, size_t rank) {
  std::vector<size_t> axes;
  for (const int64_t stated : op.ints_attribute("axes").value_or(std::vector<int64_t>{})) {
    axes.push_back(OpContext::axis(stated, rank));
    if (std::ranges::count(axes, axes.back()) > 1)
      throw CannotRun{fmt::format("axis {} is listed twice", stated)};
  }
  if (!axes.empty()) return axes;
  axes.resize(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Contents scales_of(const OpContext& op, size_t count) {
  if (const auto* stated = op.node().attribute<std::vector<float>>("scales")) {
    Contents scales;
    for (const float scale : *stated) scales.push_back(element_of(scale));
    return scales;
  }
  const size_t index = scales_input(op);
  if (const Tensor* data = op.constant(index); data && is_readable(data->element)) {
    for (int64_t position = 0; position < data->size(); ++position) {
      if (!element_of(data->real(position)).known()) throw CannotRun{"a scale is out of range"};
    }
  }
  return op.elements(index).value_or(Contents(count));
}

/// `extent * scale` in float32, rounded down.
Expr scaled_extent(OpContext& op, Expr extent, const Element& scale) {
  if (!scale.known()) return op.fresh_size(Freshness::data);
  op.require(gt(scale.numerator, 0), "a scale is not positive");
  const ElementArithmetic in_float(op, ElementType::float32);
  const Element size = in_float.multiply(in_float.cast(Element::integer(extent), ElementType::int64), scale);
  if (size.known()) return floor_of(size).numerator;
  if (extent.is_constant() && real_of(scale)) throw CannotRun{"a scale is out of range"};
  // The arithmetic does not know that `extent` is a size, to which the limit is granted even if data made it.
  if (scale.rounded || !scale.numerator.is_constant() || (scale.denominator != 1 && scale.numerator != 1)) {
    return op.fresh_size(Freshness::rounding);
  }
  const Expr whole = extent * scale.numerator;
  return if_exact_in_float(op, whole, floor_div(whole, scale.denominator));
}

void resize_by_scales(OpContext& op, ResizeGeometry& geometry) {
  const Contents scales = scales_of(op, geometry.axes.size());
  if (scales.size() != geometry.axes.size()) {
    throw CannotRun{fmt::format("it has {} scales for {} axes", scales.size(), geometry.axes.size())};
  }
  for (size_t index = 0; index < scales.size(); ++index) {
    const size_t axis = geometry.axes[index];
    geometry.output[axis] = scaled_extent(op, op.simplify(geometry.output[axis]), scales[index]);
    geometry.scales[axis] = static_cast<float>(real_of(scales[index]).value_or(0));
  }
}

/// An axis is empty before exactly if it is empty after. That teaches something of use only where one of
/// the two is known not to be.
void require_stays_filled(OpContext& op, Expr before, Expr after) {
  const auto complaint = [&] {
    return fmt::format("cannot resize an axis of {} to {}", to_string(before), to_string(after));
  };
  if (before == after) return;
  if (op.proves(gt(before, 0))) return op.require(gt(after, 0), complaint);
  if (op.proves(gt(after, 0))) op.require(gt(before, 0), complaint);
}

/// Gives all resized axes the least or the greatest of their scales, and rounds their sizes.
void keep_aspect_ratio(OpContext& op, const Shape& input, bool not_larger, ResizeGeometry& geometry) {
  std::vector<float> scales;
  scales.reserve(geometry.axes.size());
  for (const size_t axis : geometry.axes) scales.push_back(geometry.scales[axis]);
  if (scales.empty()) return;
  const bool known = std::ranges::min(scales) > 0;
  const float scale = not_larger ? std::ranges::min(scales) : std::ranges::max(scales);
  for (const size_t axis : geometry.axes) {
    geometry.scales[axis] = known ? scale : 0;
    const float size = known ? std::round(scale * static_cast<float>(input[axis].offset())) : 0;
    if (size >= 0x1p62F) throw ExprOverflow();
    geometry.output[axis] = known ? static_cast<int64_t>(size) : op.fresh_size(Freshness::rounding);
  }
}

void resize_to_sizes(OpContext& op, const Shape& input, ResizeGeometry& geometry) {
  const Shape sizes = sizes_operand(op, kSizesInput, geometry.axes.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    const size_t axis = geometry.axes[index];
    require_stays_filled(op, input[axis], sizes[index]);
    geometry.output[axis] = sizes[index];
    const auto before = input[axis].constant();
    const auto after = sizes[index].constant();
    geometry.scales[axis] = !before || !after ? 0
                            : *before == 0    ? 1
                                              : static_cast<float>(*after) / static_cast<float>(*before);
  }
  const std::string policy = op.string_attribute("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  if (policy != "not_larger" && policy != "not_smaller") {
    throw CannotRun{fmt::format("keep_aspect_ratio_policy '{}' is not known", printable(policy))};
  }
  keep_aspect_ratio(op, input, policy == "not_larger", geometry);
}

void resize(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_shape(0, resize_geometry(op).output);
}

}  // namespace

ResizeGeometry resize_geometry(OpContext& op) {
  const Shape input = input_shape(op);
  ResizeGeometry geometry{input, std::vector<float>(input.size(), 1), resized_axes(op, input.size())};
  const bool has_scales = op.has_attribute("scales") || !is_absent(op, scales_input(op));
  if (is_absent(op, kSizesInput)) {
    if (!has_scales) throw CannotRun{"it has neither scales nor sizes"};
    resize_by_scales(op, geometry);
  } else {
    if (has_scales && op.elements(scales_input(op)) && op.elements(kSizesInput)) {
      throw CannotRun{"it has both scales and sizes"};
    }
    resize_to_sizes(op, input, geometry);
  }
  return geometry;
}

void add_resize_ops(OpRegistry& ops) { ops.add_all({"Resize", "Upsample"}, resize); }

}  // namespace shapewright
