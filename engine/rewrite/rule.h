// A rule as it is parsed, once: the matcher, the prover and the tests all read this tree.
// docs/rules.md describes the language.
#pragma once

#include <array>

#include "engine/rewrite/axis_ops.h"
#include "solver/expr/syntax.h"

namespace shapewright {

inline constexpr int64_t kRulesVersion = 1;

/// One op of a pattern or a replacement. In a pattern the parameters are names.
struct RuleStep {
  const AxisOp* op;
  std::array<Syntax, 3> parameters;
};

struct RuleExample {
  bool fires;
  std::string inputs;                   // "(x: float32[n, 6])"
  std::vector<std::string> statements;  // in the text form; the last one's result is the graph's
  size_t line;
};

struct Rule {
  std::string name;
  std::string place;                    // "rules/slice.rules:5"
  std::string tensor;                   // the name of what the innermost op reads
  std::vector<RuleStep> pattern;        // innermost first
  std::optional<Syntax> when;           // must hold on every axis
  std::optional<Syntax> where;          // picks the axes that change
  std::optional<RuleStep> replacement;  // absent if it is the tensor itself
  std::vector<RuleExample> examples;
};

/// Throws Error with the file, line and column.
std::vector<Rule> parse_rules(std::string_view text, const std::string& file);

/// The rules of the `rules/` folder.
const std::vector<Rule>& builtin_rules();

/// The values of a rule's names on one axis, and so of its formulas.
class AxisBinding {
 public:
  /// Answers `constant(...)` and `sized(...)`, which ask about the form of an expression and not its value.
  using FormTest = std::function<Expr(const Syntax& call, Expr argument)>;

  AxisBinding(const Rule& rule, Expr extent, FormTest form_test);

  /// Binds the names of the pattern's next op, going outwards.
  void bind(const RuleStep& step, const AxisParameters& parameters);
  /// Throws SyntaxError for an unknown name or function.
  Expr value(const Syntax& formula) const;
  AxisParameters values(const RuleStep& step) const;

 private:
  Expr resolve(const Syntax& syntax) const;

  const Rule& rule_;
  Expr extent_;
  FormTest form_test_;
  std::vector<std::pair<std::string_view, Expr>> names_;
};

}  // namespace shapewright
