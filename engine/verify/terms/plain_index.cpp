#include "engine/verify/terms/plain_index.h"

#include <numeric>

#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

/// So many parts of a short axis are told apart.
constexpr int64_t kMostParts = 4;

/// The terms of `dividend` that `factor` divides, divided by it.
Expr whole_part(Expr dividend, Expr factor) {
  Expr quotient = 0;
  for (const Term& term : dividend.terms())
    quotient += exact_div(term.coefficient * Expr(*term.atom), factor).value_or(0);
  return quotient;
}

bool is_split_by_size(const Atom& atom) {
  return atom.kind == AtomKind::floor_div && !atom.operands[1].is_constant();
}

class Simplifier {
 public:
  Simplifier(Expr index, const Proves& proves) : proves_(proves) {
    for_each_atom(index, [&](const Atom& atom) { is_nonlinear_ = is_nonlinear_ || is_split_by_size(atom); });
  }

  Expr plain(Expr index) const {
    return substitute(index, [&](const Atom& atom) -> std::optional<Expr> {
      if (atom.kind == AtomKind::select) {
        for (const Expr branch : std::span(atom.operands).subspan(1)) {
          if (proves_(eq(Expr(atom), branch))) return plain(branch);
        }
      }
      if (atom.kind != AtomKind::floor_div) return std::nullopt;
      return quotient(plain(atom.operands[0]), plain(atom.operands[1]));
    });
  }

 private:
  bool is_below(Expr rest, Expr end) const { return proves_(ge(rest, 0) && lt(rest, end)); }

  /// An offset into merged axes is a multiple of the inner ones, and a rest below them.
  Expr quotient(Expr dividend, Expr divisor) const {
    const Atom* inner = dividend.atom();
    if (inner && is_split_by_size(*inner) && proves_(gt(inner->operands[1], 0) && gt(divisor, 0)))
      return floor_div(inner->operands[0], inner->operands[1] * divisor);
    if (!divisor.is_constant()) return by_size(dividend, divisor);
    // The prover needs no help with a quotient by a number, unless it is divided by a size in turn.
    const Expr whole = whole_part(dividend, divisor);
    const int64_t tries = whole != 0 ? 1 : is_nonlinear_ ? kMostParts : 0;
    for (int64_t part = 0; part < tries; ++part) {
      if (is_below(dividend - (whole + part) * divisor, divisor)) return whole + part;
    }
    return floor_div(dividend, divisor);
  }

  Expr by_size(Expr dividend, Expr divisor) const {
    int64_t shared = divisor.offset();
    for (const Term& term : divisor.terms()) {
      shared = std::gcd(shared, term.coefficient);
      const Expr whole = whole_part(dividend, term.coefficient * Expr(*term.atom));
      if (whole != 0 && is_below(dividend - whole * divisor, divisor)) return whole;
    }
    if (const Expr whole = whole_part(dividend, divisor); whole != 0 && proves_(gt(divisor, 0)))
      return whole + floor_div(dividend - whole * divisor, divisor);
    const Expr coarse = shared > 1 ? whole_part(dividend, shared) : 0;
    if (coarse != 0 && is_below(dividend - coarse * shared, shared) && proves_(gt(divisor, 0)))
      return floor_div(coarse, exact_div(divisor, shared).value());
    return floor_div(dividend, divisor);
  }

  const Proves& proves_;
  bool is_nonlinear_ = false;
};

}  // namespace

Expr plain_index(Expr index, const Proves& proves) {
  return index.is_constant() || index.is_symbol() ? index : Simplifier(index, proves).plain(index);
}

}  // namespace shapewright
