#include "engine/ops/movement/pad.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/ir/error.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

bool has_axes(const OpContext& op) { return op.opset() >= 18 && op.has_input(3); }

/// The fill before opset 11.
float stated_fill(const OpContext& op) { return op.float_attribute("value", 0); }

Element pad_value(const OpContext& op) {
  if (op.opset() < 11) return element_of(stated_fill(op));
  if (!op.has_input(2)) return Element::integer(0);
  const auto value = small_input(op, 2);
  return value && value->elements.size() == 1 ? value->elements[0] : Element{};
}

void pad_contents(OpContext& op, const Shape& shape, std::span<const PadAmounts> amounts) {
  const auto source = small_input(op, 0);
  if (!source) return;
  const PadMode mode = pad_mode(op);
  for (const auto& [before, after] : amounts) {
    if (!before.is_constant() || !after.is_constant()) return;
  }
  fill_contents(op, shape, [&](Index index) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const auto read = pad_source(index[axis], source->dims[axis], amounts[axis].before.offset(),
                                   amounts[axis].after.offset(), mode);
      if (!read) return mode == PadMode::constant ? pad_value(op) : Element{};
      index[axis] = *read;
    }
    return source->at(index);
  });
}

/// For amounts that cannot be read: only the axes that are surely not listed keep their dimensions.
void pad_opaquely(OpContext& op) {
  Shape shape = op.shape(0);
  const auto axes = has_axes(op) ? op.integers(3) : std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!axes || !op.proves(!names_axis(*axes, axis, shape.size())))
      shape[axis] = op.fresh_size(Freshness::data);
  }
  op.set_shape(0, shape);
}

/// What the modes that repeat elements of the input demand of an axis, which is cropped before it is padded.
void require_elements_to_repeat(OpContext& op, PadMode mode, size_t axis, const PadAmounts& amounts) {
  const Shape& source = op.shape(0);
  const Expr added = amounts.before + amounts.after;
  op.require(gt(source[axis], 0) || eq(added, 0), "only a constant can pad an axis of length 0");
  const Expr left = source[axis] + min(amounts.before, 0) + min(amounts.after, 0);
  const Expr needed = mode == PadMode::reflect ? max(max(amounts.before, amounts.after), 0) + 1 : 1;
  op.require(ge(left, needed) || is_empty(source), [&] {
    return fmt::format("it needs {} elements on axis {} of {} to pad with, but has {}", to_string(needed),
                       axis, to_string(source), to_string(left));
  });
}

void pad(OpContext& op) {
  op.set_element(0, op.element(0));
  const PadMode mode = pad_mode(op);
  const Shape& source = op.shape(0);
  if (mode == PadMode::wrap) op.require(!is_empty(source), "it cannot wrap an empty tensor");
  if (op.opset() >= 11 && (!op.integers(1) || (has_axes(op) && !op.constant_integers(3)))) {
    return pad_opaquely(op);
  }
  const std::vector<PadAmounts> amounts = pad_amounts(op);
  Shape shape = source;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr added = amounts[axis].before + amounts[axis].after;
    if (amounts[axis].before == 0 && amounts[axis].after == 0) continue;
    shape[axis] += added;
    op.require(ge(shape[axis], 0), [&] {
      return fmt::format("it crops {} from axis {} of {}", to_string(-added), axis, to_string(source));
    });
    if (mode != PadMode::constant) require_elements_to_repeat(op, mode, axis, amounts[axis]);
  }
  op.set_shape(0, shape);
  pad_contents(op, shape, amounts);
}

/// For each axis, the input index that each output index reads, or -1 for the fill.
struct Sources {
  std::vector<Dims> indices;
  Dims strides;
  int64_t width;

  /// Writes the block of the axes from `axis` on, and returns its end. If `in` is null it is all fill.
  std::byte* write(size_t axis, const std::byte* in, const std::byte* fill, std::byte* out) const {
    if (axis == indices.size()) {
      copy_elements(out, in ? in : fill, width);
      return out + width;
    }
    for (const int64_t index : indices[axis])
      out = write(axis + 1, in && index >= 0 ? in + index * strides[axis] * width : nullptr, fill, out);
    return out;
  }
};

using RawElement = std::array<std::byte, 16>;

/// The fill is `given` if there is one, and otherwise `fallback`.
Body pad_by(Operands& operands, std::span<const PadAmounts> amounts, PadMode mode,
            Slot<const std::byte> given, RawElement fallback) {
  const Dims dims = operands.dims(0);
  const auto input = operands.raw_input(0);
  const auto output = operands.raw_output();
  Sources sources{{}, strides_of(dims), operands.width()};
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    for (int64_t index = 0; int64_t & source : sources.indices.emplace_back(extent)) {
      source =
          pad_source(index++, dims[axis], amounts[axis].before.offset(), amounts[axis].after.offset(), mode)
              .value_or(-1);
    }
    ++axis;
  }
  return [=](const Buffers& buffers) {
    sources.write(0, input(buffers), given ? given(buffers) : fallback.data(), output(buffers));
  };
}

Body pad_kernel(Operands& operands) {
  const OpContext& op = operands.op;
  const PadMode mode = pad_mode(op);
  Slot<const std::byte> given;
  if (mode == PadMode::constant && op.has_input(2)) {
    operands.require_count(2, 1);
    given = operands.raw_input(2);
  }
  RawElement fallback{};
  if (op.opset() < 11 && is_number(op.element(0))) {
    const float value = stated_fill(op);
    convert(reinterpret_cast<const std::byte*>(&value), ElementType::float32, fallback.data(), op.element(0),
            1);
  }
  return pad_by(operands, pad_amounts(op), mode, given, fallback);
}

void center_crop_pad(OpContext& op) {
  op.set_element(0, op.element(0));
  Shape shape = op.shape(0);
  const auto axes = op.ints_attribute("axes");
  const Shape sizes = sizes_operand(op, 1, axes ? axes->size() : shape.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    shape[axes ? OpContext::axis((*axes)[index], shape.size()) : index] = sizes[index];
  }
  op.set_shape(0, shape);
}

Body center_crop_pad_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  std::vector<PadAmounts> amounts;
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    const int64_t added = extent - dims[axis++];
    amounts.push_back({added / 2, added - added / 2});
  }
  return pad_by(operands, amounts, PadMode::constant, {}, {});
}

}  // namespace

PadMode pad_mode(const OpContext& op) {
  const std::string mode = op.string_attribute("mode", "constant");
  if (mode == "constant") return PadMode::constant;
  if (mode == "edge") return PadMode::edge;
  if (mode == "reflect") return PadMode::reflect;
  if (mode == "wrap") return PadMode::wrap;
  throw CannotRun{fmt::format("its mode '{}' is not constant, edge, reflect or wrap", printable(mode))};
}

std::vector<PadAmounts> pad_amounts(const OpContext& op) {
  const size_t rank = op.shape(0).size();
  const auto pads = list_operand(op, 1, "pads", 11);
  if (!pads) throw CannotRun{"it has no pads"};
  const auto axes = has_axes(op) ? op.constant_integers(3) : std::nullopt;
  if (has_axes(op) && !axes) throw Undetermined{"its axes are not constant"};
  const size_t count = axes ? axes->size() : rank;
  if (pads->size() != 2 * count)
    throw CannotRun{fmt::format("it has {} pads for {} axes", pads->size(), count)};
  // Of an axis that is listed twice, ONNX Runtime takes the later amounts.
  std::vector<PadAmounts> amounts(rank);
  for (size_t entry = 0; entry < count; ++entry) {
    amounts[axes ? OpContext::axis((*axes)[entry], rank) : entry] = {(*pads)[entry], (*pads)[count + entry]};
  }
  return amounts;
}

std::optional<int64_t> pad_source(int64_t index, int64_t extent, int64_t before, int64_t after,
                                  PadMode mode) {
  const Wide first = std::max<Wide>(-Wide{before}, 0);
  const Wide length = extent - first + std::min<int64_t>(after, 0);
  const Wide place = Wide{index} - std::max<int64_t>(before, 0);
  if (place >= 0 && place < length) return static_cast<int64_t>(first + place);
  if (mode == PadMode::constant || length <= 0) return std::nullopt;
  if (mode == PadMode::edge || length == 1)
    return static_cast<int64_t>(place < 0 ? first : first + length - 1);
  const Wide period = mode == PadMode::wrap ? length : 2 * (length - 1);
  const Wide phase = place - period * floor_quotient(place, period);
  return static_cast<int64_t>(first + (phase < length ? phase : period - phase));
}

OpList pad_ops() {
  static constexpr Op kOps[] = {
      {"Pad", pad, pad_kernel, Trait::moves_elements, Accepts::fixed_width},
      {"CenterCropPad", center_crop_pad, center_crop_pad_kernel, Trait::none, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
