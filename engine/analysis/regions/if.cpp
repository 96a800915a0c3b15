// If: the condition, and all that a branch teaches, hold in that branch alone.
#include <array>

#include "engine/analysis/regions/control_flow.h"
#include "engine/analysis/scalar.h"

namespace shapewright {
namespace {

std::optional<Contents> join_contents(Expr condition, const Value& a, const Value& b) {
  if (!a.contents || !b.contents || a.type.shape != b.type.shape) return std::nullopt;
  Contents joined(a.contents->size());
  for (size_t index = 0; index < joined.size(); ++index) {
    const Element& x = (*a.contents)[index];
    const Element& y = (*b.contents)[index];
    if (x.denominator != y.denominator || x.rounded != y.rounded) continue;
    joined[index] = {select(condition, x.numerator, y.numerator), x.denominator, x.rounded};
  }
  return joined;
}

}  // namespace

/// A branch that runs whenever the node does shares the node's scope, and so teaches it.
void ControlFlow::take_branch(Region& branch) {
  analysis_.infer_region(branch, {frame_.scope, frame_.opsets, frame_.teaches, frame_.depth + 1});
  for (size_t index = 0; index < node_.outputs.size(); ++index) {
    set_output(index, branch.outputs()[index]->type, branch.outputs()[index]->contents);
  }
}

void ControlFlow::infer_if() {
  const std::array branches{&region("then_branch"), &region("else_branch")};
  for (const Region* branch : branches) {
    if (branch->outputs().size() != node_.outputs.size())
      throw CannotRun{"a branch has another number of outputs"};
  }
  op_.type(0);  // refuses a missing condition
  const auto known = scalar_of(node_.input(0));
  const Expr condition =
      op_.simplify(ne(known ? *known : analysis_.symbols_.add_element(*node_.inputs[0], 0), 0));
  if (condition.is_constant()) return take_branch(*branches[condition == 1 ? 0 : 1]);

  std::array<bool, 2> runs{};
  const size_t attempt = analysis_.symbols().mark();
  for (size_t side = 0; side < 2; ++side) {
    Scope& scope = analysis_.nest(*frame_.scope, &node_);
    runs[side] =
        !analysis_.assume(scope, side == 0 ? condition : !condition, {FactOwner::definition, &node_}) &&
        try_region(*branches[side], scope);
  }
  if (!runs[0] || !runs[1]) {
    op_.require(runs[0] ? condition : !condition, "neither branch can run");
    analysis_.symbols_.release_names_since(attempt);
    return take_branch(*branches[runs[0] ? 0 : 1]);
  }
  analysis_.open_conditions_.push_back(condition);

  const auto choose = [&](Expr a, Expr b) {
    const Expr size = op_.simplify(select(condition, a, b));
    return size.has_cases() && analysis_.symbols().mentions(size, SymbolKind::element) ? kVaries : size;
  };
  for (size_t index = 0; index < node_.outputs.size(); ++index) {
    const Value& a = *branches[0]->outputs()[index];
    const Value& b = *branches[1]->outputs()[index];
    set_output(index, join_types(a.type, b.type, choose), join_contents(condition, a, b));
    if (a.type.shape && b.type.shape && a.type.shape->size() != b.type.shape->size()) {
      analysis_.stops_.push_back({&node_, "its branches give different ranks, and '" + to_string(condition) +
                                              "' may go either way"});
    }
  }
}

}  // namespace shapewright
