// One case of a rule: its pattern with a meaning for each name, and its formulas worked out on those. The
// matcher makes one of nodes, and the prover one of symbols, with the same code.
#pragma once

#include "engine/analysis/facts/progressions.h"
#include "engine/verify/tensor_rules/tensor_rule.h"

namespace shapewright::terms {

/// How a pattern fits a graph: for `|` the side that does, and for an op which of its `ops` and the turn of
/// its operands.
struct Pick {
  const Formula* formula;
  size_t option;
  size_t turn;
};

/// Its functions throw CannotRun where the rule does not apply, and Undetermined where a formula needs a
/// number and has a symbol.
class Instance {
 public:
  Instance(const TensorRule& rule, Setting setting);

  /// Makes the pattern of unknowns.
  void make_pattern() { start_at(nullptr); }
  /// The same of `root` and the nodes before it, as `picks` say. `proves` knows the facts of their graph.
  void make_pattern(const Node& root, std::span<const Pick> picks, Proves proves);
  Expr condition(const Condition& condition);
  /// `proves` knows the pattern's conditions and the rule's.
  void make_replacement(std::function<bool(Expr)> proves);
  Item evaluate(const Formula& formula);

  const TensorRule& rule() const { return rule_; }
  Expr opset() const { return setting_.opset; }

  TensorRef pattern;
  TensorRef replacement;
  Conditions of_pattern;
  Conditions of_replacement;

 private:
  void start_at(Value* result);
  TensorRef match(const Formula& formula, Value* value, const OpTerm* reader, const std::string& label);
  TensorRef match_op(const Formula& formula, Value* value, const std::string& label);
  void match_keyword(const Formula& keyword, const TermTensor& made);
  Pick pick(const Formula& formula, size_t options);
  Item operation(const Formula& formula);
  Item shortcut(const Formula& formula);
  TensorRef new_op(const Formula& formula);
  TensorRef arithmetic(std::string_view op, std::vector<TensorRef> operands);
  TensorRef define(TermTensor made);
  Conditions& conditions() { return setting_.is_pattern ? of_pattern : of_replacement; }

  const TensorRule& rule_;
  Setting setting_;
  std::span<const Pick> picks_;
  Proves proves_;
  std::vector<std::optional<Item>> slots_;
  size_t unnamed_ = 0;
};

/// The ops of a side, each after its operands, and the tensors that they read, each once.
std::vector<TensorRef> tensors_of(const TensorRef& side);

}  // namespace shapewright::terms
