#include <algorithm>
#include <deque>

#include "engine/adapt/resize/extents.h"

namespace shapewright {
namespace {

struct Factor {
  Expr size;
  Expr old;
  /// If it is what is left of a changing size that was split: whether an entry of the target has taken up the
  /// change.
  std::optional<bool> is_absorbed = {};
};

/// The target's entries as they came out at the old sizes.
std::optional<Shape> old_extents(Scope& facts, const ChangedSizes& sizes, const Shape& source, Shape target) {
  for (size_t axis = 0; axis < target.size(); ++axis)
    target[axis] = sizes.at_old(target[axis] == 0 && axis < source.size() ? source[axis] : target[axis]);
  const auto open = std::ranges::find(target, Expr(-1));
  if (open == target.end()) return target;
  const auto rest = whole_quotient(facts, sizes.at_old(product(source)), -product(target));
  if (!rest) return std::nullopt;
  *open = *rest;
  return target;
}

}  // namespace

std::optional<Shape> ReshapeTargets::follow(Scope& facts, const Shape& source, Shape target) {
  const auto extents = old_extents(facts, sizes_, source, target);
  if (!extents) return std::nullopt;
  std::deque<Factor> left;
  for (const Expr extent : source) {
    const bool is_merged = merged_.contains(extent) && !merged_.at(extent).empty();
    for (const Expr size : is_merged ? merged_.at(extent) : Shape{extent}) {
      if (sizes_.at_old(size) != 1) left.push_back({size, sizes_.at_old(size)});
      if (sizes_.at_old(size) == 1 && sizes_.varies(size)) return std::nullopt;
    }
  }
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const bool is_open = target[axis] == -1 || sizes_.follows(target[axis]);
    Shape parts;
    bool has_piece = false;
    for (Expr needed = (*extents)[axis]; needed != 1;) {
      if (left.empty()) return std::nullopt;
      Factor& next = left.front();
      if (const auto rest = whole_quotient(facts, needed, next.old)) {
        if (next.is_absorbed == false && !is_open) return std::nullopt;
        has_piece = has_piece || next.is_absorbed.has_value();
        parts.push_back(next.size);
        needed = *rest;
        left.pop_front();
      } else if (const auto remainder = whole_quotient(facts, next.old, needed)) {
        if (sizes_.varies(next.size) || next.is_absorbed)
          next.is_absorbed = next.is_absorbed == true || is_open;
        has_piece = has_piece || next.is_absorbed.has_value();
        next.size = next.old = *remainder;
        parts.push_back(std::exchange(needed, 1));
      } else if (left.size() > 1 && !next.is_absorbed) {
        left[1] = {next.size * left[1].size, next.old * left[1].old};
        left.pop_front();
      } else {
        return std::nullopt;
      }
    }
    const Expr size = product(parts);
    if (!is_open && target[axis] != 0 && sizes_.follows(size)) {
      // A -1 that came out as 1 may count windows of the old size.
      const auto counts = [&](size_t place) {
        return place < target.size() && target[place] == -1 && (*extents)[place] == 1;
      };
      if (sizes_.varies(size) && (counts(axis - 1) || counts(axis + 1))) return std::nullopt;
      target[axis] = size;
    }
    if (has_piece || parts.size() < 2 || !sizes_.follows(size)) continue;
    if (Shape& known = merged_.try_emplace(size, parts).first->second; known != parts) known.clear();
  }
  return target;
}

}  // namespace shapewright
