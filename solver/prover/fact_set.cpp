#include "solver/prover/fact_set.h"

#include <algorithm>
#include <unordered_set>

#include "solver/expr/linear.h"
#include "solver/prover/atom_range.h"

namespace shapewright {

void FactSet::add(const Fact& fact) {
  for (const Atom* symbol : fact.condition.symbols()) {
    by_symbol_[symbol].push_back(static_cast<uint32_t>(facts_.size()));
  }
  facts_.push_back(fact);
  ranges_[fact.condition.sum()] = {1, 1};
  ranges_[(!fact.condition).sum()] = {0, 0};
  if (const auto bound = membership(fact.condition); bound && bound->inside) {
    ranges_[bound->unit.sum()] = meet(known_range(bound->unit.sum()), bound->range);
    bounds_sums_ |= bound->unit.terms().size() > 1;
  }
}

std::span<const uint32_t> FactSet::about(const Atom& symbol) const {
  const auto found = by_symbol_.find(&symbol);
  return found == by_symbol_.end() ? std::span<const uint32_t>{} : found->second;
}

std::vector<uint32_t> FactSet::reached_by(std::span<const Atom* const> symbols) const {
  std::vector<const Atom*> pending(symbols.begin(), symbols.end());
  std::unordered_set<const Atom*> seen(pending.begin(), pending.end());
  std::vector<uint32_t> reached;
  while (!pending.empty()) {
    const Atom& symbol = *pending.back();
    pending.pop_back();
    for (const uint32_t index : about(symbol)) {
      reached.push_back(index);
      for (const Atom* other : facts_[index].condition.symbols()) {
        if (seen.insert(other).second) pending.push_back(other);
      }
    }
  }
  std::ranges::sort(reached);
  reached.erase(std::unique(reached.begin(), reached.end()), reached.end());
  return reached;
}

Interval FactSet::known_range(const Sum* unit) const {
  const auto found = ranges_.find(unit);
  return found == ranges_.end() ? unit->range : found->second;
}

Interval FactSet::range(const Atom& atom) const {
  const Interval known = known_range(atom.alone);
  if (atom.kind == AtomKind::symbol || known.is_point()) return known;
  return meet(known, range_from_operands(atom, [this](Expr operand) { return range(operand); }));
}

Interval FactSet::range(Expr e) const {
  if (e.is_constant() || facts_.empty()) return e.range();
  Interval total = Interval::point(e.offset());
  for (const Term& term : e.terms()) total = total + Interval::point(term.coefficient) * range(*term.atom);
  if (!bounds_sums_ || e.terms().size() == 1) return total;
  const auto [scale, unit, offset] = scaled(e);
  return meet(total, Interval::point(scale) * known_range(unit.sum()) + Interval::point(offset));
}

}  // namespace shapewright
