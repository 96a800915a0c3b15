#include "solver/prover/fact_set.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "solver/expr/atom_range.h"
#include "solver/expr/linear.h"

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
  std::array<std::byte, 2048> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<const Atom*> pending(symbols.begin(), symbols.end(), &memory);
  std::pmr::unordered_set<const Atom*> seen(&memory);
  seen.insert(symbols.begin(), symbols.end());
  std::pmr::vector<uint32_t> reached(&memory);
  while (!pending.empty()) {
    const Atom& symbol = *pending.back();
    pending.pop_back();
    for (const uint32_t index : about(symbol)) {
      const auto others = facts_[index].condition.symbols();
      if (others[0] == &symbol) reached.push_back(index);  // so that each is listed once
      for (const Atom* other : others) {
        if (other != &symbol && seen.insert(other).second) pending.push_back(other);
      }
    }
  }
  std::ranges::sort(reached);
  return {reached.begin(), std::unique(reached.begin(), reached.end())};
}

Interval FactSet::known_range(const Sum* unit) const {
  const auto found = ranges_.find(unit);
  return found == ranges_.end() ? unit->range : found->second;
}

Interval FactSet::range(const Atom& atom) const {
  const Interval known = known_range(atom.alone);
  if (atom.kind == AtomKind::symbol || known.is_point()) return known;
  return meet(known,
              range_from_operands(atom.kind, atom.operands, [this](Expr operand) { return range(operand); }));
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
