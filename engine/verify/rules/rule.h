// A rule as it is parsed, once: the matcher, the prover and the tests all read this tree.
// docs/rules.md describes the language.
#pragma once

#include "engine/verify/terms/rule_ops.h"
#include "solver/expr/syntax.h"

namespace shapewright {

inline constexpr int64_t kRulesVersion = 2;

namespace terms {
struct TensorRule;
}

/// A pattern or a replacement, or a part of one.
struct RuleTerm {
  const RuleOp* op = nullptr;  // null for a tensor
  size_t tensor = 0;           // in `Rule::tensors`
  bool is_many = false;        // it stands for any number of a Concat's operands, joined
  std::vector<RuleTerm> operands;
  std::vector<Syntax> parameters;  // in a pattern they are names
  Syntax along;                    // if the op has an axis: 1 on it, and 0 on the others
  std::string fill;     // the name of a Pad's constant (empty for any mode), or of a Pointwise's function
  size_t position = 0;  // in its clause

  bool is(RuleOp::Kind kind) const { return op && op->kind == kind; }
  /// How many ops of this kind it holds, itself included.
  size_t count(RuleOp::Kind kind) const;
  /// What is left inside the outer reshapes. A rule's axes are the axes of this.
  const RuleTerm& core() const { return is(RuleOp::reshape) ? operands[0].core() : *this; }
};

struct RuleCondition {
  Syntax formula;
  std::string text;
  bool is_of_pairs = false;  // it uses `other`
};

struct RuleExample {
  bool fires;
  std::string inputs;                   // "(x: float32[n, 6])"
  std::vector<std::string> statements;  // in the text form; without a `return`, the last one's result is it
  size_t line;
};

struct Rule {
  std::string name;
  std::string place;   // "rules/slice.rules:5"
  std::string source;  // its clauses as they are written, without the examples
  std::vector<RuleExample> examples;
  /// Set for a rule of version 2, which has none of the members after `is_for_targets`.
  std::shared_ptr<const terms::TensorRule> over_tensors;
  bool is_rounding = false;     // its sides are equal only over the reals
  bool is_for_targets = false;  // it fires only on a node that the target refuses, and may add nodes
  std::vector<std::string> tensors;
  std::vector<std::string> parameters;
  RuleTerm pattern;
  std::vector<std::pair<std::string, Syntax>> definitions;
  std::vector<RuleCondition> conditions;  // each must hold on every axis
  std::optional<RuleCondition> where;     // picks the axes that change
  RuleTerm replacement;
  /// Set if the rule does not treat each axis by itself. It is proved, and applied, only up to this rank.
  std::optional<size_t> most_axes;
};

/// Text that is known to pass all checks is read in half the time without them.
enum class Checking : uint8_t { full, none };

/// Throws Error with the file, line and column. The rules are not proved yet; see `load_rules`.
std::vector<Rule> parse_rules(std::string_view text, const std::string& file,
                              Checking checking = Checking::full);

/// The rules of the `rules/` folder. The test suite proves them.
const std::vector<Rule>& builtin_rules();
/// Whether one of `rules`, or a native pass, has that name.
bool is_step(std::string_view name, std::span<const Rule> rules);
/// `rules`, and then the built-in ones, but for those whose names they take. Throws Error if two share a
/// name.
std::vector<Rule> with_builtin_rules(std::vector<Rule> rules);

}  // namespace shapewright
