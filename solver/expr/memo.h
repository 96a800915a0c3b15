// Recent results of the operators on expressions. The layers of a model, and the rules that look at them, ask
// for the same few again and again, and finding a normal form costs far more than looking it up.
#pragma once

#include <bit>

#include "solver/expr/expr.h"

namespace shapewright {

enum class Operator : uint8_t {
  none,
  sum,
  unit,
  product,
  quotient,
  at_least,
  greater,
  equal,
  negation,
  both,
  either,
  least,
  greatest,
};

class Memo {
 public:
  /// `compute` depends on nothing but the operands, and may itself use the memo.
  template <class Compute>
  Expr get(Operator op, Expr a, Expr b, const Compute& compute) {
    const size_t hash = (ExprHash{}(a)*31 + ExprHash{}(b)) * 31 + static_cast<size_t>(op);
    Entry& entry = entries_[(hash * 0xBF58476D1CE4E5B9ULL) >> (64 - std::countr_zero(kEntries))];
    if (entry.op != op || entry.a != a || entry.b != b) entry = {a, b, compute(), op};
    return entry.result;
  }

  /// Makes the table. Only a pool with symbols needs one.
  void prepare() { entries_.resize(kEntries); }

 private:
  static constexpr size_t kEntries = 1024;
  struct Entry {
    Expr a;
    Expr b;
    Expr result;
    Operator op = Operator::none;
  };

  std::vector<Entry> entries_;
};

}  // namespace shapewright
