// Putting values or other expressions in the place of symbols.
#pragma once

#include <functional>
#include <utility>

#include "solver/expr/expr.h"

namespace shapewright {

/// A value for each of a few symbols.
class Assignment {
 public:
  void set(const Atom& symbol, int64_t value);
  std::optional<int64_t> get(const Atom& symbol) const;
  std::span<const std::pair<const Atom*, int64_t>> entries() const { return entries_; }
  void clear() { entries_.clear(); }

 private:
  std::vector<std::pair<const Atom*, int64_t>> entries_;  // by symbol id
};

/// `batch = 2, seq = 7`
std::string to_string(const Assignment& sizes);

/// Nothing if a symbol has no value or the arithmetic leaves int64. Allocates nothing.
std::optional<int64_t> evaluate(Expr e, const Assignment& sizes);
/// The same, as if `stand_in` were in the place of `atom`.
std::optional<int64_t> evaluate(Expr e, const Assignment& sizes, const Atom& atom, Expr stand_in);

/// The operator `kind` on new operands, in normal form.
Expr rebuild(AtomKind kind, std::span<const Expr> operands);

/// Rebuilds `e`, outermost atom first. Where `replacement` has no answer, the atom's operands are rebuilt.
Expr substitute(Expr e, const std::function<std::optional<Expr>(const Atom&)>& replacement);
Expr substitute(Expr e, const Atom& atom, Expr replacement);

/// Calls `visit` once on each distinct atom in `e`, operands before what is made of them.
void for_each_atom(Expr e, const std::function<void(const Atom&)>& visit);

}  // namespace shapewright
