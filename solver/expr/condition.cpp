// Comparisons and logic, in negation normal form, and the operators that choose: min, max, conditional.
#include <algorithm>
#include <array>

#include "solver/expr/linear.h"
#include "solver/expr/pool.h"

namespace shapewright {
namespace {

Expr make(AtomKind kind, std::span<const Expr> operands) {
  return std::ranges::find_if(operands, &Expr::sum)->sum()->pool->intern(kind, operands);
}

/// The quotient by a constant that `unit` is, if it is one.
const Atom* constant_quotient(Expr unit) {
  const Atom* atom = unit.atom();
  return atom && atom->kind == AtomKind::floor_div && atom->operands[1].is_constant() ? atom : nullptr;
}

Expr at_least(Expr unit, Wide bound) {
  const Interval range = unit.range();
  if (range.has_low() && bound <= range.low) return 1;
  if (range.has_high() && bound > range.high) return 0;
  if (unit.is_condition()) return unit;
  if (const Atom* atom = unit.atom(); atom && bound > -(Wide{1} << 40) && bound < (Wide{1} << 40)) {
    const auto limit = static_cast<int64_t>(bound);
    if (constant_quotient(unit) && atom->operands[1].offset() < (1 << 20)) {
      return ge(atom->operands[0], atom->operands[1] * limit);
    }
    std::vector<Expr> parts;
    const bool of_sizes = atom->kind == AtomKind::product && limit == 1 &&
                          std::ranges::all_of(atom->operands, [](Expr e) { return e.range().low >= 0; });
    if (of_sizes || atom->kind == AtomKind::min || atom->kind == AtomKind::max) {
      for (const Expr operand : atom->operands) parts.push_back(ge(operand, limit));
      return atom->kind == AtomKind::max ? any_of(parts) : all_of(parts);
    }
  }
  return make(AtomKind::nonnegative, std::array{Expr(unit.sum(), narrow(-bound))});
}

/// `a - b` split into a unit and the rest, without overflow in the offsets. It is no constant.
struct Difference {
  int64_t scale = 0;
  Expr unit;
  Wide offset;

  Difference(Expr a, Expr b) : offset(Wide{a.offset()} - b.offset()) {
    const Scaled parts = scaled(Expr(a.sum(), 0) - Expr(b.sum(), 0));
    scale = parts.scale;
    unit = parts.unit;
  }

  Expr reaches(int margin) const {
    const Wide slack = offset - margin;
    const Wide steps = floor_quotient<Wide>(slack, std::abs(scale));
    return scale > 0 ? at_least(unit, -steps) : !at_least(unit, steps + 1);
  }
};

/// Whether `a` being true makes `b` true, as far as single comparisons of one unit show.
bool entails(const Membership& a, const Membership& b) {
  if (a.inside) return b.inside ? meet(a.range, b.range) == a.range : meet(a.range, b.range).empty();
  return !b.inside && meet(a.range, b.range) == b.range;
}

/// Drops from a conjunction what the other parts imply. False if two parts exclude each other.
bool prune_conjunction(std::vector<Expr>& parts) {
  std::vector<std::optional<Membership>> views;
  views.reserve(parts.size());
  for (const Expr part : parts) views.push_back(membership(part));
  for (size_t i = 0; i < parts.size(); ++i) {
    for (size_t j = 0; j < parts.size() && views[i]; ++j) {
      if (i == j || !views[j] || views[i]->unit != views[j]->unit) continue;
      if (entails(*views[i], {views[j]->unit, views[j]->range, !views[j]->inside})) return false;
      if (entails(*views[i], *views[j])) {
        parts[j] = 1;
        views[j].reset();
      }
    }
  }
  std::erase(parts, Expr(1));
  return true;
}

Expr connect(AtomKind kind, std::span<const Expr> conditions) {
  const bool is_all = kind == AtomKind::all;
  const Expr decisive = is_all ? 0 : 1;
  std::vector<Expr> parts;
  parts.reserve(2 * conditions.size());
  for (Expr condition : conditions) {
    if (!condition.is_condition()) condition = ne(condition, 0);
    if (condition == decisive) return decisive;
    if (condition.is_constant()) continue;
    if (condition.atom()->kind == kind) {
      parts.insert(parts.end(), condition.atom()->operands.begin(), condition.atom()->operands.end());
    } else {
      parts.push_back(condition);
    }
  }
  if (parts.size() > 1) {
    // A disjunction is pruned as the conjunction of its negated comparisons.
    const auto flip = [&] {
      for (Expr& part : parts) part = !is_all && membership(part) ? !part : part;
    };
    flip();
    if (!prune_conjunction(parts)) return decisive;
    flip();
  }
  std::ranges::sort(parts, precedes);
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  if (parts.size() < 2) return parts.empty() ? !decisive : parts[0];
  return make(kind, parts);
}

Expr extremum(AtomKind kind, Expr a, Expr b) {
  const auto covers = [kind](Expr x, Expr y) { return (kind == AtomKind::min ? le(x, y) : ge(x, y)) == 1; };
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  std::vector<Expr> parts;
  const auto add = [&](Expr part) {
    if (std::ranges::any_of(parts, [&](Expr kept) { return covers(kept, part); })) return;
    std::erase_if(parts, [&](Expr kept) { return covers(part, kept); });
    parts.push_back(part);
  };
  for (const Expr e : {a, b}) {
    const Atom* nested = Expr(e.sum(), 0).atom();
    if (!nested || nested->kind != kind) {
      add(e);
      continue;
    }
    for (const Expr operand : nested->operands) add(operand + e.offset());
  }
  if (parts.size() == 1) return parts[0];
  std::ranges::sort(parts, precedes);
  const int64_t offset = parts[0].offset();  // moved outside, so that min(n + 1, 5) is min(n, 4) + 1
  for (Expr& part : parts) part -= offset;
  return make(kind, parts) + offset;
}

Expr equation(Expr a, Expr b) {
  const Difference difference(a, b);
  if (difference.offset % difference.scale != 0) return 0;
  const Wide value = -difference.offset / difference.scale;
  const Expr unit = difference.unit;
  const Interval range = unit.range();
  if (range.has_low() && value <= range.low) return value < range.low ? 0 : !at_least(unit, value + 1);
  if (range.has_high() && value >= range.high) return value > range.high ? 0 : at_least(unit, value);
  if (constant_quotient(unit)) return at_least(unit, value) && !at_least(unit, value + 1);
  return make(AtomKind::zero, std::array{Expr(unit.sum(), narrow(-value))});
}

Expr negation(Expr a) {
  if (!a.is_condition()) return eq(a, 0);
  const Atom& atom = *a.atom();
  switch (atom.kind) {
    case AtomKind::nonnegative: return make(atom.kind, std::array{-1 - atom.operands[0]});
    case AtomKind::zero: return make(AtomKind::nonzero, atom.operands);
    case AtomKind::nonzero: return make(AtomKind::zero, atom.operands);
    default: break;
  }
  std::vector<Expr> parts;
  parts.reserve(atom.operands.size());
  for (const Expr operand : atom.operands) parts.push_back(!operand);
  return atom.kind == AtomKind::all ? any_of(parts) : all_of(parts);
}

}  // namespace

std::optional<Membership> membership(Expr condition) {
  const Atom* atom = condition.atom();
  if (!atom || atom->kind < AtomKind::nonnegative || atom->kind > AtomKind::nonzero) return std::nullopt;
  const auto [scale, unit, offset] = scaled(atom->operands[0]);
  const Wide bound = -Wide{offset} * scale;
  // An extreme would read as "no bound". A comparison and its negation share `cut`, so both or neither pass.
  const Wide cut = bound + (atom->kind == AtomKind::nonnegative && scale < 0 ? 1 : 0);
  if (cut <= kInt64Min + 2 || cut >= kInt64Max - 1) return std::nullopt;
  const auto value = static_cast<int64_t>(bound);
  if (atom->kind != AtomKind::nonnegative)
    return Membership{unit, {value, value}, atom->kind == AtomKind::zero};
  return Membership{unit, scale > 0 ? Interval{value, kInt64Max} : Interval{kInt64Min, value}, true};
}

Expr ge(Expr a, Expr b) {
  if (a.sum() == b.sum()) return a.offset() >= b.offset() ? 1 : 0;
  return remembered(Operator::at_least, a, b, [&] { return Difference(a, b).reaches(0); });
}

Expr gt(Expr a, Expr b) {
  if (a.sum() == b.sum()) return a.offset() > b.offset() ? 1 : 0;
  return remembered(Operator::greater, a, b, [&] { return Difference(a, b).reaches(1); });
}

Expr eq(Expr a, Expr b) {
  if (a.sum() == b.sum()) return a.offset() == b.offset() ? 1 : 0;
  return remembered(Operator::equal, a, b, [&] { return equation(a, b); });
}

Expr ne(Expr a, Expr b) { return !eq(a, b); }

Expr operator!(Expr a) {
  if (a.is_constant()) return a == 0 ? 1 : 0;
  return remembered(Operator::negation, a, 0, [&] { return negation(a); });
}

Expr all_of(std::span<const Expr> conditions) { return connect(AtomKind::all, conditions); }
Expr any_of(std::span<const Expr> conditions) { return connect(AtomKind::any, conditions); }

Expr operator&&(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) return a != 0 && b != 0 ? 1 : 0;
  return remembered(Operator::both, a, b, [&] { return all_of(std::array{a, b}); });
}

Expr operator||(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) return a != 0 || b != 0 ? 1 : 0;
  return remembered(Operator::either, a, b, [&] { return any_of(std::array{a, b}); });
}

Expr min(Expr a, Expr b) {
  if (a.sum() == b.sum()) return a.offset() <= b.offset() ? a : b;
  return remembered(Operator::least, a, b, [&] { return extremum(AtomKind::min, a, b); });
}

Expr max(Expr a, Expr b) {
  if (a.sum() == b.sum()) return a.offset() >= b.offset() ? a : b;
  return remembered(Operator::greatest, a, b, [&] { return extremum(AtomKind::max, a, b); });
}

Expr abs(Expr a) { return max(a, -a); }

Expr select(Expr condition, Expr if_true, Expr if_false) {
  if (!condition.is_condition()) condition = ne(condition, 0);
  if (condition.is_constant() || if_true == if_false) return condition == 0 ? if_false : if_true;
  if (if_true.is_condition() && if_false.is_condition()) {
    return (condition && if_true) || (!condition && if_false);
  }
  // Of a condition and its negation, only one heads a conditional.
  const Atom& test = *condition.atom();
  if (test.kind == AtomKind::nonzero || test.kind == AtomKind::any ||
      (test.kind == AtomKind::nonnegative && test.operands[0].terms()[0].coefficient < 0)) {
    condition = !condition;
    std::swap(if_true, if_false);
    if (condition.is_constant()) return condition == 0 ? if_false : if_true;
  }
  if (condition == eq(if_true, if_false)) return if_false;
  if (condition == ge(if_true, if_false) || condition == gt(if_true, if_false)) return max(if_true, if_false);
  if (condition == le(if_true, if_false) || condition == lt(if_true, if_false)) return min(if_true, if_false);
  return make(AtomKind::select, std::array{condition, if_true, if_false});
}

}  // namespace shapewright
