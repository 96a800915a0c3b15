// What the operators and functions of a rule's formulas make of integers, lists and tensors. Each throws
// CannotRun for values that it does not take, and Undetermined where it needs a number and has a symbol.
#pragma once

#include "engine/verify/tensor_rules/tensor_rule.h"

namespace shapewright::terms {

template <class T>
const T& as(const Item& item) {
  const T* value = std::get_if<T>(&item);
  if (!value) {
    throw CannotRun{std::is_same_v<T, Expr>    ? "a formula needs an integer, and has something else"
                    : std::is_same_v<T, Index> ? "a formula needs a list, and has something else"
                                               : "a formula needs a tensor, and has something else"};
  }
  return *value;
}

/// An integer is a tensor too. Null for None.
TensorRef as_tensor(const Item& item);

/// Throws SyntaxError unless there is such a function, for so many arguments.
void check_call(const Formula& call);
Item call(std::string_view function, std::span<const Item> arguments);

/// Arithmetic goes entry by entry on lists, and a comparison of lists holds if it does for all entries.
Item combine(std::string_view sign, const Item& left, const Item& right);
/// An index, a list of them, or two bounds that may be None.
Item subscript(const Index& list, std::span<const Item> bounds);

/// The value of a formula without names. Throws SyntaxError if that is no number.
double number_of(const Formula& formula);

}  // namespace shapewright::terms
