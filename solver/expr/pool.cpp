#include "solver/expr/pool.h"

#include <algorithm>
#include <stdexcept>

#include "solver/expr/atom_range.h"

namespace shapewright {
namespace {

// Bounds the depth of every recursion over an expression.
constexpr uint32_t kLargestExpression = 4000;

size_t mix(size_t seed, size_t value) { return (seed ^ value) * 0x100000001B3ULL + (seed >> 29); }

void absorb(Sum& sum, Expr part) {
  sum.symbols.insert(sum.symbols.end(), part.symbols().begin(), part.symbols().end());
  sum.size += part.size();
  sum.has_cases |= part.has_cases();
}

void finish(Sum& sum) {
  if (sum.size > kLargestExpression) throw ExprOverflow();
  std::ranges::sort(sum.symbols, {}, &Atom::id);
  sum.symbols.erase(std::unique(sum.symbols.begin(), sum.symbols.end()), sum.symbols.end());
}

Interval truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

}  // namespace

Interval range_of(AtomKind kind, std::span<const Interval> operands) {
  Interval result = operands[0];
  const bool is_zero = result == Interval{0, 0};
  switch (kind) {
    case AtomKind::floor_div: return floor_div(result, operands[1]);
    case AtomKind::select:
      return result.is_point() ? operands[is_zero ? 2 : 1] : join(operands[1], operands[2]);
    case AtomKind::nonnegative: return truth(result.low >= 0, result.high < 0);
    case AtomKind::zero: return truth(is_zero, !result.contains(0));
    case AtomKind::nonzero: return truth(!result.contains(0), is_zero);
    default: break;
  }
  for (const Interval next : operands.subspan(1)) {
    if (kind == AtomKind::product) {
      result = result * next;
    } else if (kind == AtomKind::min || kind == AtomKind::all) {
      result = {std::min(result.low, next.low), std::min(result.high, next.high)};
    } else {
      result = {std::max(result.low, next.low), std::max(result.high, next.high)};
    }
  }
  return result;
}

Expr ExprPool::new_symbol(std::string name, Interval range) {
  memo_.prepare();
  const std::string stem = name;
  while (symbols_.contains(name)) name = stem + "_" + std::to_string(++suffixes_[stem] + 1);
  Atom& atom = atoms_.emplace_back();
  atom.name = name;
  atom.range = range;
  symbols_.emplace(std::move(name), &atom);
  return adopt(atom);
}

std::optional<Expr> ExprPool::find_symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? std::nullopt : std::optional(Expr(*found->second));
}

void ExprPool::release_name(const Atom& symbol) {
  if (find_symbol(symbol.name) != Expr(symbol)) return;
  symbols_.erase(symbol.name);
  suffixes_.erase(symbol.name);
}

Expr ExprPool::adopt(Atom& atom) {
  atom.id = static_cast<uint32_t>(atoms_.size());
  Sum& sum = sums_.emplace_back();
  sum.terms = {{1, &atom}};
  sum.pool = this;
  sum.id = static_cast<uint32_t>(sums_.size());
  sum.size = 1;
  sum.has_cases = atom.kind >= AtomKind::min;
  sum.range = atom.range;
  if (atom.kind == AtomKind::symbol) sum.symbols = {&atom};
  size_t symbols = 0;
  for (const Expr operand : atom.operands) symbols += operand.symbols().size();
  sum.symbols.reserve(symbols);
  for (const Expr operand : atom.operands) absorb(sum, operand);
  finish(sum);
  atom.alone = &sum;
  return Expr(atom);
}

const Sum* ExprPool::intern(std::span<const Term> terms) {
  if (terms.empty()) return nullptr;
  if (terms.size() == 1 && terms[0].coefficient == 1) return terms[0].atom->alone;
  size_t hash = 0;
  for (const Term& term : terms) hash = mix(mix(hash, term.atom->id), static_cast<size_t>(term.coefficient));
  for (auto [it, end] = sum_index_.equal_range(hash); it != end; ++it) {
    if (std::ranges::equal(it->second->terms, terms)) return it->second;
  }
  Sum& sum = sums_.emplace_back();
  sum.terms.assign(terms.begin(), terms.end());
  sum.pool = this;
  sum.id = static_cast<uint32_t>(sums_.size());
  sum.range = {0, 0};
  sum.symbols.reserve(terms.size());
  for (const Term& term : terms) {
    if (term.atom->alone->pool != this) throw std::logic_error("the sizes of two models are mixed");
    absorb(sum, Expr(*term.atom));
    if (term.coefficient != 1 && term.coefficient != -1) ++sum.size;
    sum.range = sum.range + Interval::point(term.coefficient) * term.atom->range;
  }
  finish(sum);
  sum_index_.emplace(hash, &sum);
  return &sum;
}

Expr ExprPool::intern(AtomKind kind, std::span<const Expr> operands) {
  auto hash = static_cast<size_t>(kind);
  for (const Expr operand : operands) hash = mix(hash, ExprHash{}(operand));
  for (auto [it, end] = atom_index_.equal_range(hash); it != end; ++it) {
    const Atom& atom = *it->second;
    if (atom.kind == kind && std::ranges::equal(atom.operands, operands)) return Expr(atom);
  }
  const Interval range = range_from_operands(kind, operands, [](Expr operand) { return operand.range(); });
  if (range.is_point()) return range.low;

  Atom& atom = atoms_.emplace_back();
  atom.kind = kind;
  atom.operands.assign(operands.begin(), operands.end());
  atom.range = range;
  const Expr result = adopt(atom);
  atom_index_.emplace(hash, &atom);
  return result;
}

}  // namespace shapewright
