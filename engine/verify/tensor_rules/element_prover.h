// Proves that two element terms are equal, by parting the questions about indices from those about numbers.
//
// The first kind goes to the prover of sizes: which branch a `select` takes, and whether two reads are of one
// element. What is left is arithmetic on a few unknown elements, the same at every rank, which goes to Z3 as
// floats, bit vectors or reals.
#pragma once

#include <map>

#include "engine/verify/rules/rule_prover.h"
#include "engine/verify/tensor_rules/tensor_rule.h"
#include "solver/expr/pool.h"

namespace shapewright::terms {

class ElementProver {
 public:
  ElementProver(const TensorRule& rule, ExprPool& pool, const QuestionSink& sink, const ScriptSink& scripts);

  /// Whether `claim` follows from the premises.
  bool proves(Expr claim);
  /// Whether each element of `replacement` is that of `pattern`, wherever the premises hold.
  bool proves_same(const TensorRef& pattern, const TensorRef& replacement);
  /// The same of two elements.
  bool are_same(const ElementTerm& a, const ElementTerm& b, Expr type);
  /// The same symbol for the same name and bound.
  Expr symbol(const std::string& name, int64_t least);

  std::vector<Expr> premises;
  /// What is being proved, for the sinks, and the dearest means that it has taken so far.
  std::string statement;
  Rung rung = Rung::normal_form;

 private:
  friend class Script;

  bool follows(std::vector<Expr> given, Expr claim);
  /// Symbols for a position within `extents`, whose bounds are added to the premises.
  Index position(const Index& extents);
  bool are_equal(const Index& a, const Index& b);
  ElementTerm unfolded(ElementTerm term);
  bool are_same_in_each_case(const ElementTerm& a, const ElementTerm& b, Expr type);
  bool are_same_sums(const ElementTerm& a, const ElementTerm& b, Expr type);
  std::optional<Index> linear_sum(const ElementTerm& term);
  std::optional<std::pair<ElementTerm, ElementTerm>> parted(const ElementTerm& term, const Index& extents,
                                                            const Index& at);

  const TensorRule& rule_;
  ExprPool& pool_;
  const QuestionSink& sink_;
  const ScriptSink& scripts_;
  Prover prover_;
  std::map<std::pair<std::string, int64_t>, Expr> symbols_;
  std::map<std::vector<std::pair<const Sum*, int64_t>>, Verdict> verdicts_;
  std::map<std::string, bool> answers_;  // by script
  size_t depth_ = 0;                     // of the positions in use
};

}  // namespace shapewright::terms
