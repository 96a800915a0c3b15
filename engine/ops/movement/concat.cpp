// Ops that join, part or repeat tensors: Concat, Split, Expand, Tile.
#include <fmt/core.h>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

void concat_contents(OpContext& op, const Shape& shape, size_t axis) {
  std::vector<SmallTensor> parts;
  for (size_t index = 0; index < op.input_count(); ++index) {
    auto part = small_or_unknown_input(op, index);
    if (!part) return;
    parts.push_back(std::move(*part));
  }
  fill_contents(op, shape, [&](Index index) {
    auto part = parts.begin();
    for (; index[axis] >= part->dims[axis]; ++part) index[axis] -= part->dims[axis];
    return part->at(index);
  });
}

void concat(OpContext& op) {
  op.set_element(0, shared_element(op));
  size_t first = 0;
  while (first + 1 < op.input_count() && !op.has_shape(first)) ++first;
  Shape shape = op.shape(first, 1, SIZE_MAX);
  const size_t axis = concat_axis(op, shape.size());
  shape[axis] = 0;
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (!op.has_shape(index)) {
      shape[axis] += op.fresh_size(Freshness::unknown);
      continue;
    }
    const Shape& part = op.shape(index, shape.size(), shape.size());
    for (size_t other = 0; other < shape.size(); ++other) {
      shape[other] = other == axis ? shape[axis] + part[axis]
                                   : op.require_equal(shape[other], part[other], "sizes off its axis");
    }
  }
  op.set_shape(0, shape);
  if (has_contents(op)) concat_contents(op, shape, axis);
}

Body concat_kernel(Operands& operands) {
  const size_t axis = concat_axis(operands.op, operands.op.shape(0).size());
  std::vector<std::pair<Slot<const std::byte>, int64_t>> parts;  // with the length of a row
  parts.reserve(operands.op.input_count());
  for (size_t index = 0; index < operands.op.input_count(); ++index) {
    parts.emplace_back(operands.raw_input(index), volume(operands.dims(index), axis));
  }
  const auto output = operands.raw_output();
  return
      [=, width = operands.width(), rows = volume(operands.output_dims(), 0, axis)](const Buffers& buffers) {
        std::byte* out = output(buffers);
        for (int64_t row = 0; row < rows; ++row) {
          for (const auto& [part, length] : parts) {
            copy_elements(out, part(buffers) + row * length * width, width, length);
            out += length * width;
          }
        }
      };
}

/// The sizes of the parts of `extent` where the node lists none.
Shape even_parts(OpContext& op, Expr extent) {
  const auto count = static_cast<int64_t>(op.output_count());
  const auto complaint = [&] {
    return fmt::format("cannot split {} into {} parts", to_string(extent), count);
  };
  if (!op.has_attribute("num_outputs")) {
    op.require(eq(floor_mod(extent, count), 0), complaint);
    return Shape(op.output_count(), floor_div(extent, count));
  }
  if (const int64_t stated = op.int_attribute("num_outputs"); stated != count)
    throw CannotRun{fmt::format("it has {} outputs, but 'num_outputs' is {}", count, stated)};
  Shape parts(op.output_count(), ceil_div(extent, count));
  parts.back() = extent - (count - 1) * parts.front();
  op.require(ge(parts.back(), 0), complaint);
  return parts;
}

void split(OpContext& op) {
  if (op.output_count() == 0) throw CannotRun{"it has no outputs"};
  for (size_t index = 0; index < op.output_count(); ++index) op.set_element(index, op.element(0));
  const Shape& shape = op.shape(0);
  const size_t axis = split_axis(op);
  Shape parts;
  if (op.opset() >= 13 && op.has_input(1) && !op.integers(1)) {
    parts.resize(op.output_count());
    for (Expr& part : parts) part = op.fresh_size(Freshness::data, 0, shape[axis]);
  } else {
    parts = list_operand(op, 1, "split", 13).value_or(Shape{});
  }
  if (parts.empty()) parts = even_parts(op, shape[axis]);
  const auto complaint = [&] {
    return fmt::format("cannot split {} into {} outputs of sizes {}", to_string(shape[axis]),
                       op.output_count(), to_string(parts));
  };
  op.require(parts.size() == op.output_count() ? 1 : 0, complaint);
  Expr start = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    // The last part is what the others leave, which is exact even if its own size is data.
    const Expr rest = shape[axis] - start;
    if (index + 1 == parts.size()) op.require(eq(parts[index], rest), complaint);
    const bool takes_rest =
        index + 1 == parts.size() && rest.symbols().size() < parts[index].symbols().size();
    op.require(ge(parts[index], 0), complaint);
    const AxisCut<Window> window{axis, {start, takes_rest ? rest : parts[index], 1}};
    apply_windows(op, index, {&window, 1});
    start += parts[index];
  }
}

void expand(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape target = integer_operand(op, 1, "its shape");
  for (const Expr dim : target) {
    op.require(ge(dim, 0),
               [&] { return fmt::format("the shape {} has a negative size", to_string(target)); });
  }
  const Shape shape = broadcast(op, op.shape(0), target);
  op.set_shape(0, shape);
  op.set_movement(0, broadcast_movement(0, op.shape(0), shape));
}

void tile(OpContext& op) {
  op.set_element(0, op.element(0));
  if (op.has_shape(0) && !op.integers(1)) {
    return op.set_shape(0, op.fresh_shape(op.shape(0).size(), Freshness::data));
  }
  const Shape repeats = integer_operand(op, 1, "its repeats");
  if (!op.has_shape(0)) return op.set_shape(0, op.fresh_shape(repeats.size(), Freshness::unknown));
  Shape shape = op.shape(0, repeats.size(), repeats.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    op.require(ge(repeats[axis], 0), "a number of repeats is negative");
    shape[axis] *= repeats[axis];
  }
  op.set_shape(0, shape);
  if (const auto source = small_input(op, 0)) {
    fill_contents(op, shape, [&](Index index) {
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] %= source->dims[axis];
      return source->at(index);
    });
  }
}

/// Each axis is read as two: the repeats, which do not move, and the axis itself.
Body tile_kernel(Operands& operands) {
  const Dims source = operands.dims(0);
  const Dims source_strides = strides_of(source);
  Dims dims;
  Dims strides;
  for (size_t axis = 0; const int64_t extent : operands.output_dims()) {
    dims.insert(dims.end(), {extent / source[axis], source[axis]});
    strides.insert(strides.end(), {0, source_strides[axis++]});
  }
  return strided_copy(operands, 0, 0, dims, strides);
}

}  // namespace

size_t concat_axis(const OpContext& op, size_t rank) { return axis_attribute(op, std::nullopt, rank); }
size_t split_axis(const OpContext& op) { return axis_attribute(op, 0, op.shape(0).size()); }

OpList concat_ops() {
  static constexpr Op kOps[] = {
      {"Concat", concat, concat_kernel, Trait::moves_elements, Accepts::fixed_width},
      {"Split", split, move_elements, Trait::moves_elements, Accepts::fixed_width},
      {"Expand", expand, move_elements, Trait::moves_elements, Accepts::fixed_width},
      {"Tile", tile, tile_kernel, Trait::moves_elements, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
