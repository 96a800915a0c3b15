#include "solver/expr/evaluate.h"

#include <algorithm>

#include "solver/expr/evaluator.h"

namespace shapewright {
namespace {

uint32_t symbol_id(const std::pair<const Atom*, int64_t>& entry) { return entry.first->id; }

void collect_atoms(Expr e, std::vector<const Atom*>& atoms) {
  for (const Term& term : e.terms()) {
    if (std::ranges::find(atoms, term.atom) != atoms.end()) continue;
    for (const Expr operand : term.atom->operands) collect_atoms(operand, atoms);
    atoms.push_back(term.atom);
  }
}

}  // namespace

void Assignment::set(const Atom& symbol, int64_t value) {
  const auto place = std::ranges::lower_bound(entries_, symbol.id, {}, symbol_id);
  if (place != entries_.end() && place->first == &symbol) {
    place->second = value;
  } else {
    entries_.emplace(place, &symbol, value);
  }
}

std::optional<int64_t> Assignment::get(const Atom& symbol) const {
  // A search by halves has to fetch the id of each symbol on its way.
  constexpr size_t kMostScanned = 16;
  if (entries_.size() <= kMostScanned) {
    for (const auto& [known, value] : entries_) {
      if (known == &symbol) return value;
    }
    return std::nullopt;
  }
  const auto place = std::ranges::lower_bound(entries_, symbol.id, {}, symbol_id);
  return place != entries_.end() && place->first == &symbol ? std::optional(place->second) : std::nullopt;
}

std::string to_string(const Assignment& sizes) {
  std::string text;
  for (const auto& [symbol, value] : sizes.entries()) {
    text += (text.empty() ? "" : ", ") + to_string(Expr(*symbol)) + " = " + std::to_string(value);
  }
  return text;
}

std::optional<int64_t> evaluate(Expr e, const Assignment& sizes) { return Evaluator<int64_t>{sizes}.run(e); }

std::optional<int64_t> evaluate(Expr e, const Assignment& sizes, const Atom& atom, Expr stand_in) {
  return Evaluator<int64_t>{sizes, &atom, stand_in}.run(e);
}

Expr rebuild(AtomKind kind, std::span<const Expr> operands) {
  switch (kind) {
    case AtomKind::product: return product(operands);
    case AtomKind::floor_div: return floor_div(operands[0], operands[1]);
    case AtomKind::select: return select(operands[0], operands[1], operands[2]);
    case AtomKind::nonnegative: return ge(operands[0], 0);
    case AtomKind::zero: return eq(operands[0], 0);
    case AtomKind::nonzero: return ne(operands[0], 0);
    case AtomKind::all: return all_of(operands);
    case AtomKind::any: return any_of(operands);
    default: break;
  }
  Expr result = operands[0];
  for (const Expr next : operands.subspan(1)) {
    result = kind == AtomKind::min ? min(result, next) : max(result, next);
  }
  return result;
}

Expr substitute(Expr e, const std::function<std::optional<Expr>(const Atom&)>& replacement) {
  // Kept apart, since the replacements may be of another pool, whose atoms have the same ids.
  Expr kept = e;
  Expr added = 0;
  for (const Term& term : e.terms()) {
    std::optional<Expr> replaced = replacement(*term.atom);
    if (!replaced) {
      std::vector<Expr> operands = term.atom->operands;
      for (Expr& operand : operands) operand = substitute(operand, replacement);
      if (operands == term.atom->operands) continue;
      replaced = rebuild(term.atom->kind, operands);
    }
    if (*replaced == Expr(*term.atom)) continue;
    kept = kept - term.coefficient * Expr(*term.atom);
    added += term.coefficient * *replaced;
  }
  return kept + added;
}

Expr substitute(Expr e, const Atom& atom, Expr replacement) {
  return substitute(e, [&](const Atom& found) -> std::optional<Expr> {
    if (&found == &atom) return replacement;
    if (found.id < atom.id) return Expr(found);  // older than `atom`, so not made of it
    return std::nullopt;
  });
}

void for_each_atom(Expr e, const std::function<void(const Atom&)>& visit) {
  std::vector<const Atom*> atoms;
  atoms.reserve(e.size());
  collect_atoms(e, atoms);
  for (const Atom* atom : atoms) visit(*atom);
}

}  // namespace shapewright
