// An integer tensor as a function of its position. Exporters build index tensors from `Range`, broadcasting
// and arithmetic, so their elements are known at every size, though they are too many to follow one by one.
#pragma once

#include <functional>

#include "engine/ir/graph.h"

namespace shapewright {

/// Whether the facts prove a condition. False means only that they do not.
using Proves = std::function<bool(Expr)>;

/// The element at `index` is `first + steps[0] * index[0] + steps[1] * index[1] + ...`.
struct Progression {
  Expr first;
  std::vector<Expr> steps;
};

/// These throw ExprOverflow.
std::optional<Progression> progression_of(const Value& value, const Proves& proves);
/// One for each place on the last axis, over the other axes.
std::optional<std::vector<Progression>> columns_of(const Value& tuples, const Proves& proves);
/// Whether it has these steps, on all axes of `shape` that have a second element.
bool has_steps(const Progression& progression, std::span<const Expr> shape, std::span<const Expr> steps,
               const Proves& proves);
/// That each element of a tensor of this shape is at least `low` and below `end`.
Expr lies_within(const Progression& progression, std::span<const Expr> shape, Expr low, Expr end);
/// The same for the range of int32.
Expr fits_int32(const Progression& progression, std::span<const Expr> shape);
/// The steps with which the elements of a tensor of this shape go up by `step`, in their order.
std::vector<Expr> steps_in_order(std::span<const Expr> shape, Expr step = 1);

}  // namespace shapewright
