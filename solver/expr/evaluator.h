// The value of an expression, in int64 or in a type of integers that never overflows.
#pragma once

#include <algorithm>

#include "solver/expr/evaluate.h"

namespace shapewright {

template <class Number>
struct Evaluator {
  const Assignment& sizes;
  const Atom* replaced = nullptr;
  Expr stand_in = 0;
  bool failed = false;

  std::optional<Number> run(Expr e) {
    const Number total = value(e);
    return failed ? std::nullopt : std::optional(total);
  }

  Number plus(Number a, const Number& b) {
    if constexpr (std::is_integral_v<Number>) {
      failed |= __builtin_add_overflow(a, b, &a);
    } else {
      a += b;
    }
    return a;
  }

  Number times(Number a, const Number& b) {
    if constexpr (std::is_integral_v<Number>) {
      failed |= __builtin_mul_overflow(a, b, &a);
    } else {
      a *= b;
    }
    return a;
  }

  [[gnu::always_inline]] Number value(Expr e) {
    Number total = e.offset();
    for (const Term& term : e.terms()) {
      const Atom& atom = *term.atom;
      const bool is_symbol = atom.kind == AtomKind::symbol && &atom != replaced;
      total = plus(total, times(term.coefficient, is_symbol ? value_of_symbol(atom) : value(atom)));
    }
    return total;
  }

  Number value_of_symbol(const Atom& symbol) {
    const auto found = sizes.get(symbol);
    failed |= !found;
    return found.value_or(0);
  }

  /// `atom` is replaced, or no symbol. Sums are inlined here, so each atom costs one call.
  [[gnu::noinline]] Number value(const Atom& atom) {
    if (&atom == replaced) return value(stand_in);
    Number result = value(atom.operands[0]);
    switch (atom.kind) {
      case AtomKind::floor_div: {
        const Number divisor = value(atom.operands[1]);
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
        case AtomKind::all: result = result == 0 ? result : value(operand); break;
        default: result = result == 0 ? value(operand) : Number{1}; break;
      }
    }
    return result;
  }
};

}  // namespace shapewright
