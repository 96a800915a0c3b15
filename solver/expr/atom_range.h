// The range of an operator's result, without allocating a list of its operands' ranges.
#pragma once

#include <array>

#include "solver/expr/pool.h"

namespace shapewright {

/// `kind` is no symbol. `range_of_operand` takes an Expr and gives an Interval.
template <class RangeOfOperand>
Interval range_from_operands(AtomKind kind, std::span<const Expr> all,
                             const RangeOfOperand& range_of_operand) {
  std::array<Interval, 3> operands;
  size_t count = 0;
  for (const Expr operand : all) {
    if (count == operands.size()) {  // only associative operators have more
      operands[0] = range_of(kind, operands);
      count = 1;
    }
    operands[count++] = range_of_operand(operand);
  }
  return range_of(kind, std::span(operands).first(count));
}

}  // namespace shapewright
