// The values of a rule's names, and so of its formulas: a model's sizes in a match, symbols in a proof.
//
// A rule's axes are those of its result, each followed back through the ops to the tensors. So an axis keeps
// its number across a Transpose, and only its place changes.
#pragma once

#include "engine/verify/rules/rule.h"

namespace shapewright {

/// A tensor, by the rule's axes.
struct Layout {
  std::vector<Expr> extents;
  std::vector<Expr> places;
  /// The tensor lacks this many leading axes, as before an Expand or as a scalar. They count as of length 1.
  size_t missing = 0;
  Expr type = 0;

  /// Where the tensor has an axis. Places that are symbols count as being in order.
  size_t place(size_t axis) const;
  /// The extents in the tensor's own order, missing ones included.
  Shape shape() const;
};

class Binding {
 public:
  /// Answers `constant(e)`, `sized(e)`, `proved(e)` and `same_shape(x)`, which ask about the graph at hand.
  using Inspector = std::function<Expr(std::string_view question, Expr subject)>;

  Binding(const Rule& rule, size_t axes, Inspector inspector);

  size_t axes() const { return axes_; }
  /// The values of a parameter, by axis. Empty until it is bound.
  std::vector<Expr>& parameter(std::string_view name);
  const std::vector<Expr>& parameter(std::string_view name) const;
  std::optional<Layout>& tensor(size_t index) { return tensors_[index]; }
  const std::optional<Layout>& tensor(size_t index) const { return tensors_[index]; }
  /// The element type of a tensor that is seen only through a Reshape, and so has no layout.
  Expr& hidden_type() { return hidden_type_; }

  /// `other` is the axis that `other(...)` speaks of. Throws SyntaxError for an unknown name or function.
  Expr value(const Syntax& formula, size_t axis, std::optional<size_t> other = std::nullopt) const;
  /// Calls `visit(holds, axis)` for each axis, or each pair of axes, until it returns false.
  bool for_each_case(const RuleCondition& condition, const std::function<bool(Expr, size_t)>& visit) const;

 private:
  Expr name_value(const Syntax& name, size_t axis) const;
  Expr call_value(const Syntax& call, size_t axis, std::optional<size_t> other) const;
  Expr tensor_property(const Syntax& call, size_t axis) const;

  const Rule& rule_;
  size_t axes_;
  Inspector inspector_;
  std::vector<std::vector<Expr>> parameters_;
  std::vector<std::optional<Layout>> tensors_;
  Expr hidden_type_ = 0;
  mutable std::vector<std::optional<Expr>> defined_;  // by `let` clause and axis, once asked for
};

}  // namespace shapewright
