#include "solver/expr/evaluate.h"

#include <algorithm>

namespace shapewright {
namespace {

uint32_t symbol_id(const std::pair<const Atom*, int64_t>& entry) { return entry.first->id; }

struct Evaluator {
  const Assignment& sizes;
  const Atom* replaced = nullptr;
  Expr stand_in = 0;
  bool failed = false;

  std::optional<int64_t> run(Expr e) {
    const int64_t total = value(e);
    return failed ? std::nullopt : std::optional(total);
  }

  int64_t times(int64_t a, int64_t b) {
    int64_t result = 0;
    failed |= __builtin_mul_overflow(a, b, &result);
    return result;
  }

  int64_t value(Expr e) {
    int64_t total = e.offset();
    for (const Term& term : e.terms()) {
      const int64_t part = times(term.coefficient, value(*term.atom));
      failed |= __builtin_add_overflow(total, part, &total);
    }
    return total;
  }

  int64_t value(const Atom& atom) {
    if (&atom == replaced) return value(stand_in);
    if (atom.kind == AtomKind::symbol) {
      const auto found = sizes.get(atom);
      failed |= !found;
      return found.value_or(0);
    }
    int64_t result = value(atom.operands[0]);
    switch (atom.kind) {
      case AtomKind::floor_div: {
        const int64_t divisor = value(atom.operands[1]);
        return divisor == -1 ? times(result, -1) : floor_quotient(result, divisor);
      }
      case AtomKind::select: return value(atom.operands[result != 0 ? 1 : 2]);
      case AtomKind::nonnegative: return result >= 0 ? 1 : 0;
      case AtomKind::zero: return result == 0 ? 1 : 0;
      case AtomKind::nonzero: return result != 0 ? 1 : 0;
      default: break;
    }
    for (const Expr operand : std::span(atom.operands).subspan(1)) {
      switch (atom.kind) {
        case AtomKind::product: result = times(result, value(operand)); break;
        case AtomKind::min: result = std::min(result, value(operand)); break;
        case AtomKind::max: result = std::max(result, value(operand)); break;
        case AtomKind::all: result = result == 0 ? 0 : value(operand); break;
        default: result = result == 0 ? value(operand) : 1; break;
      }
    }
    return result;
  }
};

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

std::optional<int64_t> evaluate(Expr e, const Assignment& sizes) { return Evaluator{sizes}.run(e); }

std::optional<int64_t> evaluate(Expr e, const Assignment& sizes, const Atom& atom, Expr stand_in) {
  return Evaluator{sizes, &atom, stand_in}.run(e);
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
  Expr result = e;
  for (const Term& term : e.terms()) {
    std::optional<Expr> replaced = replacement(*term.atom);
    if (!replaced) {
      std::vector<Expr> operands = term.atom->operands;
      for (Expr& operand : operands) operand = substitute(operand, replacement);
      if (operands == term.atom->operands) continue;
      replaced = rebuild(term.atom->kind, operands);
    }
    result += term.coefficient * (*replaced - Expr(*term.atom));
  }
  return result;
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
  collect_atoms(e, atoms);
  for (const Atom* atom : atoms) visit(*atom);
}

}  // namespace shapewright
