// Owns symbols and the expressions made of them. One pool serves one model, in one thread at a time;
// reading and evaluating expressions is safe from any number of threads.
#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "solver/expr/memo.h"

namespace shapewright {

/// What the contract allows of an input's dimension.
inline constexpr Interval kInputSize{0, (int64_t{1} << 31) - 1};
/// What any other dimension lies in.
inline constexpr Interval kAnySize{0, kInt64Max};

class Speller;

class ExprPool {
 public:
  ExprPool() = default;
  ExprPool(const ExprPool&) = delete;
  ExprPool& operator=(const ExprPool&) = delete;

  /// A new symbol. A name that is taken gets a numeric suffix.
  Expr new_symbol(std::string name, Interval range = kInputSize);
  std::optional<Expr> find_symbol(const std::string& name) const;
  /// Lets a later symbol have the name of one that is no longer in use.
  void release_name(const Atom& symbol);

  /// Interning, for the constructors in expr.h: arguments are already in normal form.
  const Sum* intern(std::span<const Term> terms);
  Expr intern(AtomKind kind, std::span<const Expr> operands);
  Memo& memo() { return memo_; }

  /// See spelled.h.
  std::weak_ptr<Speller> speller;

 private:
  Expr adopt(Atom& atom);

  std::deque<Atom> atoms_;
  std::deque<Sum> sums_;
  std::unordered_multimap<size_t, const Atom*> atom_index_;
  std::unordered_multimap<size_t, const Sum*> sum_index_;
  std::unordered_map<std::string, const Atom*> symbols_;
  std::unordered_map<std::string, int> suffixes_;
  Memo memo_;
};

/// `compute()`, which is `op` of `a` and `b`, from the memo of their pool. They are not both constants.
template <class Compute>
Expr remembered(Operator op, Expr a, Expr b, const Compute& compute) {
  return (a.sum() ? a : b).sum()->pool->memo().get(op, a, b, compute);
}

/// Bounds of an operator's result, from bounds of its operands.
Interval range_of(AtomKind kind, std::span<const Interval> operands);

}  // namespace shapewright
