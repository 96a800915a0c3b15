// The integer type of sizes: a constant, or an interned expression of symbols in a normal form.
//
// Constants need no pool and cost a few instructions, so one shape function serves inference
// (symbolic) and execution (concrete). A condition is an expression whose value is 0 or 1.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "solver/expr/interval.h"

namespace shapewright {

class ExprPool;
struct Atom;
struct Sum;

/// A coefficient left int64, or an expression outgrew what is worth carrying.
struct ExprOverflow : std::runtime_error {
  ExprOverflow() : std::runtime_error("a size leaves the range of int64") {}
};

struct Term {
  int64_t coefficient;
  const Atom* atom;
  bool operator==(const Term&) const = default;
};

/// `sum of terms + offset`. Valid while the pool of its symbols lives.
class Expr {
 public:
  constexpr Expr(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)
  constexpr Expr(const Sum* sum, int64_t offset) : sum_(sum), offset_(offset) {}
  explicit Expr(const Atom& atom);

  bool is_constant() const { return sum_ == nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(offset_) : std::nullopt; }
  /// The constant part, which is the value of a constant.
  int64_t offset() const { return offset_; }
  const Sum* sum() const { return sum_; }
  std::span<const Term> terms() const;
  /// The atom, if the expression is exactly one.
  const Atom* atom() const;
  bool is_symbol() const;
  bool is_condition() const;
  /// The symbols that occur, oldest first.
  std::span<const Atom* const> symbols() const;
  /// Bounds that follow from the symbols' own ranges, without facts.
  Interval range() const;
  /// About the number of operators and names in the printed form.
  uint32_t size() const;
  /// Whether a `min`, `max`, conditional or condition occurs.
  bool has_cases() const;

  /// Equality of normal forms. False does not mean that the values differ: see `eq`.
  bool operator==(const Expr&) const = default;

 private:
  const Sum* sum_ = nullptr;
  int64_t offset_ = 0;
};

enum class AtomKind : uint8_t {
  symbol,
  product,    // of two or more atoms that are no products
  floor_div,  // dividend, divisor
  min,
  max,
  select,  // condition, value if true, value if false
  // Conditions:
  nonnegative,
  zero,
  nonzero,
  all,
  any,
};

/// A part of an expression that linear arithmetic cannot see into.
struct Atom {
  AtomKind kind = AtomKind::symbol;
  uint32_t id = 0;  // order of creation in the pool
  std::vector<Expr> operands;
  std::string name;  // of a symbol
  Interval range;
  const Sum* alone = nullptr;  // 1 * this

  bool is_condition() const { return kind >= AtomKind::nonnegative; }
};

struct Sum {
  std::vector<Term> terms;  // by atom id, no coefficient 0
  std::vector<const Atom*> symbols;
  ExprPool* pool = nullptr;
  uint32_t id = 0;
  uint32_t size = 0;
  bool has_cases = false;
  Interval range;
};

inline Expr::Expr(const Atom& atom) : sum_(atom.alone) {}
inline std::span<const Term> Expr::terms() const { return sum_ ? sum_->terms : std::span<const Term>{}; }
inline const Atom* Expr::atom() const {
  return sum_ && offset_ == 0 && sum_->terms[0].atom->alone == sum_ ? sum_->terms[0].atom : nullptr;
}
inline bool Expr::is_symbol() const { return atom() && atom()->kind == AtomKind::symbol; }
inline bool Expr::is_condition() const {
  return sum_ ? atom() && atom()->is_condition() : offset_ == 0 || offset_ == 1;
}
inline std::span<const Atom* const> Expr::symbols() const {
  return sum_ ? sum_->symbols : std::span<const Atom* const>{};
}
inline Interval Expr::range() const {
  return sum_ ? sum_->range + Interval::point(offset_) : Interval::point(offset_);
}
inline uint32_t Expr::size() const { return sum_ ? sum_->size + (offset_ != 0 ? 1 : 0) : 1; }
inline bool Expr::has_cases() const { return sum_ && sum_->has_cases; }

struct ExprHash {
  size_t operator()(Expr e) const {
    return ((e.sum() ? e.sum()->id + size_t{1} : 0) * 0x9E3779B97F4A7C15ULL) ^
           static_cast<size_t>(e.offset());
  }
};

/// An arbitrary total order that does not depend on addresses.
bool precedes(Expr a, Expr b);

// Arithmetic is exact: where int64 would wrap, it throws ExprOverflow.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator-(Expr a);
Expr operator*(Expr a, Expr b);
inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }
inline Expr& operator-=(Expr& a, Expr b) { return a = a - b; }
inline Expr& operator*=(Expr& a, Expr b) { return a = a * b; }
Expr product(std::span<const Expr> factors);

// A division by 0 has no meaning, and callers rule it out with a requirement or a conditional.
Expr floor_div(Expr a, Expr b);  // Python's //
Expr floor_mod(Expr a, Expr b);  // Python's %
Expr ceil_div(Expr a, Expr b);
Expr trunc_div(Expr a, Expr b);  // C's /
Expr trunc_mod(Expr a, Expr b);  // C's %
/// `q` such that `q * b` is `a` as a polynomial, if there is one.
std::optional<Expr> exact_div(Expr a, Expr b);

Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
Expr abs(Expr a);
Expr select(Expr condition, Expr if_true, Expr if_false);

Expr eq(Expr a, Expr b);
Expr ne(Expr a, Expr b);
Expr ge(Expr a, Expr b);
inline Expr le(Expr a, Expr b) { return ge(b, a); }
Expr gt(Expr a, Expr b);
inline Expr lt(Expr a, Expr b) { return gt(b, a); }
// As in Python, any operand other than 0 counts as true.
Expr operator!(Expr a);
Expr operator&&(Expr a, Expr b);
Expr operator||(Expr a, Expr b);
Expr all_of(std::span<const Expr> conditions);
Expr any_of(std::span<const Expr> conditions);
inline Expr implies(Expr a, Expr b) { return !a || b; }

/// The expression as Python arithmetic.
std::string to_string(Expr e);
/// `[batch, seq + 1, 4]`
std::string to_string(std::span<const Expr> list);

}  // namespace shapewright
