#include "engine/ops/symbolic/broadcast.h"

#include <fmt/core.h>

namespace shapewright {
namespace {

/// Whether `size` is 1, `target` or a conditional of the two, such as a reduced axis is.
bool plainly_broadcasts_to(Expr size, Expr target) {
  if (size == 1 || size == target) return true;
  const Atom* choice = size.atom();
  return choice && choice->kind == AtomKind::select && plainly_broadcasts_to(choice->operands[1], target) &&
         plainly_broadcasts_to(choice->operands[2], target);
}

/// The size of `a` with `b`, given that they do broadcast.
Expr broadcast_size(OpContext& op, Expr a, Expr b) {
  if (a.is_constant()) return a;
  if (b.is_constant()) return b;
  // Both orders have the same value. One fixed order makes `x + y` and `y + x` the same expression.
  if (b.size() < a.size() || (b.size() == a.size() && precedes(b, a))) std::swap(a, b);
  if (op.proves(implies(eq(a, 1), eq(b, 1)))) return a;
  if (op.proves(implies(eq(b, 1), eq(a, 1)))) return b;
  return select(eq(a, 1), b, a);
}

}  // namespace

Shape broadcast(OpContext& op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t axis = result.size() - shorter.size(); const Expr other : shorter) {
    Expr& size = result[axis++];
    if (plainly_broadcasts_to(other, size)) continue;
    if (plainly_broadcasts_to(size, other)) {
      size = other;
      continue;
    }
    op.require(eq(size, other) || eq(size, 1) || eq(other, 1),
               [&] { return fmt::format("cannot broadcast {} with {}", to_string(a), to_string(b)); });
    size = broadcast_size(op, size, other);
  }
  return result;
}

Shape broadcast_inputs(OpContext& op) {
  Shape result = op.shape(0);
  for (size_t index = 1; index < op.input_count(); ++index) result = broadcast(op, result, op.shape(index));
  return result;
}

void require_broadcasts_to(OpContext& op, const Shape& from, const Shape& to) {
  const auto complaint = [&] {
    return fmt::format("cannot broadcast {} to {}", to_string(from), to_string(to));
  };
  op.require(from.size() <= to.size() ? 1 : 0, complaint);
  for (size_t axis = to.size() - from.size(); const Expr size : from) {
    const Expr target = to[axis++];
    if (!plainly_broadcasts_to(size, target)) op.require(eq(size, target) || eq(size, 1), complaint);
  }
}

Movement broadcast_movement(size_t input, const Shape& from, const Shape& to) {
  std::vector<AxisMap> maps(to.size(), AxisMap{-1, 0, 0});
  for (size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
    const size_t axis = from.size() - back;
    const Expr step = from[axis] == to[to.size() - back] ? 1 : select(eq(from[axis], 1), 0, 1);
    maps[to.size() - back] = {static_cast<int>(axis), 0, step};
  }
  return {input, std::move(maps)};
}

}  // namespace shapewright
