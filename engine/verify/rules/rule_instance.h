// A rule at one rank, with a symbol for each size and parameter, and what must hold of it there.
//
// Few instances cover all ranks. Apart from the axes that a Concat, Split, Gather or TopK works along, every
// op treats each axis by itself, and every condition holds on each. So if the two sides differ at any rank,
// they still differ once all axes are struck out but those and the one that shows it.
#pragma once

#include "engine/verify/terms/draft.h"
#include "solver/expr/evaluate.h"
#include "solver/expr/pool.h"

namespace shapewright {

/// The opset at which rules are proved, replayed and tested.
inline constexpr int64_t kRuleOpset = 18;

class RuleInstance {
 public:
  /// Gives a number below its argument: the axis that an op works along, the order of a Transpose.
  using Chooser = std::function<size_t(size_t)>;

  /// With `any_order`, the places of axes are symbols, which covers all permutations but cannot be replayed.
  RuleInstance(const Rule& rule, size_t axes, bool any_order, Chooser choose);

  /// The most axes that a proof for all ranks needs.
  static size_t enough_axes(const Rule& rule);
  /// Whether an instance with fewer axes covers this one.
  bool is_redundant() const;

  const Rule& rule() const { return rule_; }
  /// Without its outer reshapes.
  const Draft& pattern() const { return pattern_; }
  /// Absent if the rule cannot fire with these choices.
  const std::optional<Draft>& replacement() const { return replacement_; }
  /// That the pattern runs and the conditions hold.
  const std::vector<Expr>& premises() const { return premises_; }
  /// All symbols, axis by axis.
  std::vector<Expr> symbols() const;
  /// The values of the rule's own names, as `extent(x) = 3, start = -1`.
  std::string describe(const Assignment& sizes) const;
  const std::vector<Expr>& steps() const { return steps_; }
  /// The position of an arbitrary element of the result, by axis.
  const std::vector<Expr>& index() const { return index_; }
  /// That the result has the shape of the tensor, in a rule with a Reshape.
  Expr same_shape() const { return same_shape_; }
  const std::vector<Expr>& types() const { return types_; }

  // Each obligation is a list of claims.
  std::vector<Expr> is_defined() const;
  std::vector<Expr> has_same_shape() const;
  std::vector<Expr> reads_same_elements() const;

 private:
  struct Symbol {
    Expr symbol;
    size_t axis;
  };

  Expr symbol(const std::string& name, Interval range, size_t axis);
  std::vector<Expr> symbols_for(const std::string& name, Interval range);
  Expr new_type(const std::string& name);
  Expr inspect(std::string_view question, Expr subject);
  size_t choose_axis();
  std::vector<Expr> new_places();
  std::optional<size_t> pick_axis(const std::vector<Expr>& along);
  void bind(const Syntax& name, const std::vector<Expr>& values);
  Draft draft_tensor(const RuleTerm& term, const std::vector<Expr>& places);
  Draft draft_pattern(const RuleTerm& term, const std::vector<Expr>& places);
  void bind_parameters(Draft& draft, const std::vector<Expr>& places);
  bool has_reshape() const;
  Expr tensor_size() const;

  const Rule& rule_;
  bool any_order_;
  Chooser choose_;
  ExprPool pool_;
  Binding binding_;
  std::vector<Symbol> symbols_;
  std::vector<std::tuple<std::string_view, Expr, Expr>> answers_;  // to `inspect`
  size_t special_axes_ = 0;
  std::vector<Expr> premises_;
  std::vector<Expr> steps_;
  std::vector<Expr> types_;
  std::vector<Expr> index_;
  Expr same_shape_ = 0;
  Draft pattern_;
  std::optional<Draft> replacement_;
};

}  // namespace shapewright
