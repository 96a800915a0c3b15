// If: the condition, and all that a branch teaches, hold in that branch alone.
#include <algorithm>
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

bool differ_in_rank(const Value* a, const Value* b) {
  return a->type.shape && b->type.shape && a->type.shape->size() != b->type.shape->size();
}

}  // namespace

/// A branch that runs whenever the node does shares the node's scope, and so teaches it.
void ControlFlow::take_branch(Region& branch) {
  analysis_.infer_region(branch, {frame_.scope, frame_.opsets, frame_.teaches, frame_.depth + 1});
  for (size_t index = 0; index < node_.outputs.size(); ++index) {
    set_output(index, branch.outputs()[index]->type, branch.outputs()[index]->contents);
  }
}

/// Every run that succeeds takes `branch`, so its own nodes teach first: often one demands `condition`, and
/// can stand in for the later check.
void ControlFlow::take_forced_branch(Region& branch, Expr condition, const Refusal& refusal) {
  take_branch(branch);
  if (frame_.scope->proves(condition)) return;
  if (analysis_.learns_only_plain_facts_ && !refusal.reads_contents) {
    // With the fact, the condition would be folded unless all that it is computed from stayed as it is.
    for (const Node* node : refusal.path) analysis_.unlearned_.push_back({node, condition, frame_.scope});
    analysis_.open_conditions_.push_back(condition);
  } else if (analysis_.assume(*frame_.scope, condition, {FactOwner::success, refusal.path.front()})) {
    throw CannotRun{"one branch cannot run, and a later node refuses what the other gives"};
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
  const size_t stops = analysis_.stops_.size();
  const size_t unlearned = analysis_.unlearned_.size();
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
  // Sizes that differ become a conditional, which later facts decide. Ranks need a look ahead. A refusal for
  // run-time data is none that a rewrite has to keep, so nothing is learned from it.
  const bool ranks_differ =
      !std::ranges::equal(branches[0]->outputs(), branches[1]->outputs(), std::not_fn(differ_in_rank));
  if (ranks_differ && frame_.teaches && !analysis_.symbols().mentions(condition, SymbolKind::element)) {
    const std::array refusals{later_refusal(*branches[0]), later_refusal(*branches[1])};
    if (refusals[0].has_value() != refusals[1].has_value()) {
      const size_t refused = refusals[0] ? 0 : 1;
      analysis_.region_scopes_.erase(branches[refused]);
      analysis_.symbols_.release_names_since(attempt);
      analysis_.stops_.resize(stops);
      analysis_.unlearned_.resize(unlearned);
      return take_forced_branch(*branches[1 - refused], refused == 1 ? condition : !condition,
                                *refusals[refused]);
    }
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
    if (differ_in_rank(&a, &b)) {
      analysis_.stops_.push_back({&node_, "its branches give different ranks, and '" + to_string(condition) +
                                              "' may go either way"});
    }
  }
}

}  // namespace shapewright
