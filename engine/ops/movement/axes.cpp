// Ops that add, drop, merge or reorder axes: Identity, Flatten, Squeeze, Unsqueeze, Transpose.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

/// The output has the input's elements in their order.
void set_reshaped(OpContext& op, Shape shape) {
  op.set_shape(0, std::move(shape));
  op.set_movement(0, {});
}

void identity(OpContext& op) {
  op.set_type(0, op.type(0));
  if (op.type(0).kind == TypeKind::tensor && op.has_shape(0)) op.set_movement(0, {});
}

void flatten(OpContext& op) {
  op.set_element(0, op.element(0));
  const int64_t axis = op.int_attribute("axis", 1);
  if (!op.has_shape(0)) {
    const Expr rows = axis == 0 ? 1 : op.fresh_size(Freshness::unknown);
    return op.set_shape(0, {rows, op.fresh_size(Freshness::unknown)});
  }
  const std::span<const Expr> shape = op.shape(0);
  const size_t cut = axis == std::ssize(shape) ? shape.size() : OpContext::axis(axis, shape.size());
  set_reshaped(op, {product(shape.first(cut)), product(shape.subspan(cut))});
}

Shape without_ones(OpContext& op, const Shape& shape) {
  Shape kept;
  for (const Expr dim : shape) {
    if (op.proves(ne(dim, 1))) {
      kept.push_back(dim);
    } else if (!op.proves(eq(dim, 1))) {
      throw Undetermined{fmt::format("its rank depends on whether {} is 1", to_string(dim))};
    }
  }
  return kept;
}

/// `rank` sizes that are those of `shape` with ones added or dropped at places that are not known.
Shape with_moved_ones(OpContext& op, const Shape& shape, size_t rank) {
  Shape sizes = shape;
  std::erase(sizes, Expr(1));
  if (sizes.empty()) return Shape(rank, 1);
  const auto fixed = constants_of(sizes);
  return fixed && sizes.size() == rank ? sizes : op.fresh_shape(rank, Freshness::data);
}

void squeeze(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& shape = op.shape(0);
  // ONNX Runtime reads an empty list as an absent one, and lets a list name an axis twice.
  const Shape axes = list_operand(op, 1, "axes", 13).value_or(Shape{});
  if (axes.empty()) return set_reshaped(op, without_ones(op, shape));
  const auto fixed = constants_of(axes);
  if (!fixed) {
    if (axes.size() > shape.size() || !are_distinct_axes(op, axes, shape.size())) {
      throw Undetermined{"its axes are not constant"};
    }
    return set_reshaped(op, with_moved_ones(op, shape, shape.size() - axes.size()));
  }
  const std::vector<bool> dropped = listed_axes(*fixed, shape.size());
  Shape kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!dropped[axis]) {
      kept.push_back(shape[axis]);
      continue;
    }
    op.require(eq(shape[axis], 1),
               [&] { return fmt::format("axis {} of {} is not 1", axis, to_string(shape)); });
  }
  set_reshaped(op, std::move(kept));
}

void unsqueeze(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& shape = op.shape(0);
  const auto axes = list_operand(op, 1, "axes", 13);
  if (!axes) throw CannotRun{"it has no axes"};
  const size_t rank = shape.size() + axes->size();
  const auto fixed = constants_of(*axes);
  if (!fixed) return set_reshaped(op, with_moved_ones(op, shape, rank));
  const std::vector<bool> added = listed_axes(*fixed, rank);
  if (std::count(added.begin(), added.end(), true) != std::ssize(*axes)) {
    throw CannotRun{fmt::format("its axes {} name one axis twice", to_string(*axes))};
  }
  Shape result;
  for (size_t next = 0; const bool is_new : added) result.push_back(is_new ? 1 : shape[next++]);
  set_reshaped(op, std::move(result));
}

void transpose(OpContext& op) {
  op.set_element(0, op.element(0));
  auto order = op.ints_attribute("perm");
  if (order && !op.has_shape(0)) return op.set_shape(0, op.fresh_shape(order->size(), Freshness::unknown));
  const Shape& shape = op.shape(0);
  if (!order) {
    order.emplace();
    for (int64_t axis = std::ssize(shape); axis-- > 0;) order->push_back(axis);
  }
  std::vector<bool> seen(shape.size());
  Shape result;
  std::vector<AxisMap> maps;
  for (const int64_t axis : *order) {
    if (axis < 0 || axis >= std::ssize(shape) || seen[axis]) break;
    seen[axis] = true;
    result.push_back(shape[axis]);
    maps.push_back({static_cast<int>(axis)});
  }
  if (result.size() != shape.size() || order->size() != shape.size()) {
    throw CannotRun{fmt::format("{} is no permutation of the axes of {}",
                                to_string(Shape(order->begin(), order->end())), to_string(shape))};
  }
  op.set_shape(0, std::move(result));
  op.set_movement(0, {0, std::move(maps)});
}

}  // namespace

OpList axis_ops() {
  static constexpr Op kOps[] = {
      {"Identity", identity, eval::move_elements, Trait::moves_elements | Trait::reshape,
       Accepts::fixed_width,
       [](ConcreteContext&, std::span<const Datum* const> inputs) { return *inputs[0]; }},
      {"Flatten", flatten, eval::move_elements, Trait::moves_elements | Trait::reshape, Accepts::fixed_width},
      {"Squeeze", squeeze, eval::move_elements, Trait::moves_elements | Trait::reshape, Accepts::fixed_width},
      {"Unsqueeze", unsqueeze, eval::move_elements, Trait::moves_elements | Trait::reshape,
       Accepts::fixed_width},
      {"Transpose", transpose, eval::move_elements, Trait::moves_elements, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
