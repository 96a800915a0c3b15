#include "engine/verify/terms/plain_index.h"

#include "solver/expr/evaluate.h"

namespace shapewright {

Expr plain_index(Expr index, const Proves& proves) {
  return substitute(index, [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind == AtomKind::select) {
      for (const Expr branch : std::span(atom.operands).subspan(1)) {
        if (proves(eq(Expr(atom), branch))) return plain_index(branch, proves);
      }
    }
    if (atom.kind != AtomKind::floor_div) return std::nullopt;
    const Expr divisor = atom.operands[1];
    Expr quotient = 0;
    for (const Term& term : atom.operands[0].terms())
      quotient += exact_div(term.coefficient * Expr(*term.atom), divisor).value_or(0);
    const Expr rest = atom.operands[0] - quotient * divisor;
    return quotient != 0 && proves(ge(rest, 0) && lt(rest, divisor)) ? std::optional(quotient) : std::nullopt;
  });
}

}  // namespace shapewright
