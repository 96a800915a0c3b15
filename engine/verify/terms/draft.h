// A term of a rule with values for its names: the nodes that it stands for, before they are made.
// The driver builds the very drafts that the prover reasons about.
#pragma once

#include "engine/verify/terms/binding.h"

namespace shapewright {

struct Draft {
  const RuleTerm* term = nullptr;
  std::vector<Draft> operands = {};
  Layout layout = {};
  std::vector<Parameters> parameters = {};  // by the rule's axes
  size_t along = 0;                         // likewise
  Recipe recipe = {};

  // From the op's definition:
  Expr is_defined = 1;
  std::optional<Movement> movement = {};
};

/// Fills the recipe, and all of the layout but its extents, from the operands, `parameters` and `along`.
/// False if there is no such node.
bool write_recipe(Draft& draft, int64_t opset, size_t missing_in_result);
/// Runs the op's definition on the recipe, which gives the extents, the requirements and the index map.
void run_definition(Draft& draft, int64_t opset);

struct Drafting {
  const Binding& binding;
  int64_t opset;
  /// Of the pattern's result.
  const Layout& result;
  /// The parameters of an op of the replacement on one axis.
  std::function<Parameters(const RuleTerm&, size_t axis)> parameters;
  /// The one axis on which `along` is 1, if there is one.
  std::function<std::optional<size_t>(const RuleTerm&, const std::vector<Expr>& along)> pick_axis;
};

/// The outermost op's definition is left to be run. Nothing if a node cannot be made.
std::optional<Draft> draft_replacement(const RuleTerm& term, const Drafting& drafting);

/// A term's formulas on one axis.
Parameters parameters_of(const RuleTerm& term, const Binding& binding, size_t axis);

}  // namespace shapewright
