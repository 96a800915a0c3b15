// Arithmetic on the elements of small tensors, as a machine does it in one element type.
//
// A result is either what the machine computes or not known: integers wrap, and a float is a fraction only
// where no rounding is shown to happen, or none that moves its floor or its ceiling.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

class ElementArithmetic {
 public:
  /// Operands and results are of `type`. Requirements and limits go to `op`.
  ElementArithmetic(OpContext& op, ElementType type) : op_(op), type_(type) {}

  /// `a`, which is of type `from`, converted as `Cast` does it.
  Element cast(const Element& a, ElementType from) const;

  Element add(const Element& a, const Element& b) const;
  Element subtract(const Element& a, const Element& b) const;
  Element multiply(const Element& a, const Element& b) const;
  /// Integers truncate, and require a divisor other than 0.
  Element divide(const Element& a, const Element& b) const;
  /// With the sign of the divisor, or of the dividend if `truncating`.
  Element remainder(const Element& a, const Element& b, bool truncating) const;
  /// The exponent may be of any type.
  Element power(const Element& base, const Element& exponent) const;
  Element negate(const Element& a) const;
  Element absolute(const Element& a) const;
  Element square_root(const Element& a) const;

 private:
  /// What the contract lets us suppose of a size that passes through a float.
  enum class Limit : uint8_t { granted, to_be_proved };

  Element wrap(Expr value) const;
  Element round_constant(double value) const;
  bool fits(Expr value, Limit limit) const;
  Element exactly(const Element& fraction, Limit limit) const;
  Element nearest_to(const Element& fraction) const;
  Element add_to_rounded(const Element& a, const Element& b) const;
  Element divide_by_symbol(const Element& a, const Element& b) const;
  Element cast_to_integer(const Element& a, ElementType from) const;

  OpContext& op_;
  ElementType type_;
};

// These are exact in every type.
Element floor_of(const Element& a);
Element ceiling_of(const Element& a);
/// Halves go to the even neighbour.
Element round_of(const Element& a);
Element sign_of(const Element& a);
/// `a / b` where `b` is not 0, if both are exact and vary, and their quotient does not.
Element fixed_ratio(const Element& a, const Element& b);
Element minimum(const Element& a, const Element& b);
Element maximum(const Element& a, const Element& b);
Element choose(const Element& condition, const Element& if_true, const Element& if_false);
/// `relation` is `eq`, `lt` or their like. The result is a bool.
Element compare(const Element& a, const Element& b, Expr (*relation)(Expr, Expr));

}  // namespace shapewright
