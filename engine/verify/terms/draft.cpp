#include "engine/verify/terms/draft.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright {
namespace {

/// Runs a definition on a recipe, with no facts, and collects what it requires.
class RecipeContext final : public OpContext {
 public:
  RecipeContext(const Node& node, int64_t opset) : OpContext(node, opset) {}

  void add_tensor(Shape shape) { inputs_.push_back({Type::tensor(ElementType::float32, std::move(shape))}); }
  void add_list(const Recipe::List& list) {
    Input& input = inputs_.emplace_back(Input{Type::tensor(ElementType::int64, Shape{list.length})});
    if (!list.entries) return;
    input.contents.emplace();
    for (const Expr entry : *list.entries) input.contents->push_back(Element::integer(entry));
  }
  Expr required() const { return required_; }

  const Contents* contents(size_t index) const override {
    return index < inputs_.size() && inputs_[index].contents ? &*inputs_[index].contents : nullptr;
  }
  const Tensor* constant(size_t /*index*/) const override { return nullptr; }
  Expr simplify(Expr e) override { return e; }
  Expr fresh_size(Freshness /*why*/, Expr /*low*/, std::optional<Expr> /*high*/) override {
    throw Undetermined{"a size is not known"};
  }
  Expr abbreviate(Expr size, Expr /*high*/) override { return size; }
  void limit_to_precision(Expr /*size*/, int /*bits*/) override {}

 private:
  struct Input {
    Type type;
    std::optional<Contents> contents = {};
  };

  const Type& input_type(size_t index) const override { return inputs_[index].type; }
  bool learn(Expr condition) override {
    required_ = required_ && condition;
    return true;
  }
  bool prove(Expr /*condition*/) override { return false; }

  std::vector<Input> inputs_;
  Expr required_ = 1;
};

Shape own_shape(const Layout& layout) {
  Shape shape = layout.shape();
  shape.erase(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(layout.missing));
  return shape;
}

/// What the definition cannot see, since it is given shapes alone.
Expr operands_fit(const Draft& draft) {
  const Layout& first = draft.operands[0].layout;
  Expr fit = 1;
  for (size_t axis = 0; axis < first.places.size(); ++axis) {
    if (draft.term->is(RuleOp::transpose)) fit = fit && eq(draft.parameters[axis][0], first.places[axis]);
    for (const Draft& operand : draft.operands)
      fit = fit && eq(operand.layout.places[axis], first.places[axis]) && eq(operand.layout.type, first.type);
  }
  return fit;
}

}  // namespace

bool write_recipe(Draft& draft, int64_t opset, size_t missing_in_result) {
  const RuleOp& op = *draft.term->op;
  const Layout& operand = draft.operands[0].layout;
  Layout& layout = draft.layout = operand;
  if (op.kind == RuleOp::expand) layout.missing = missing_in_result;
  if (op.kind == RuleOp::cast) layout.type = draft.parameters[0][0];
  Arguments arguments{std::vector<Parameters>(layout.places.size() - layout.missing), 0, layout.type};
  for (size_t axis = 0; axis < layout.places.size(); ++axis) {
    Parameters parameters = draft.parameters[axis];
    if (op.kind == RuleOp::transpose) {
      layout.places[axis] = parameters[1];
      parameters[0] = static_cast<int64_t>(operand.place(axis));
    }
    if (axis >= layout.missing) {
      arguments.axes[layout.place(axis) - layout.missing] = parameters;
    } else if (op.has_axis() ? axis == draft.along : op.kind != RuleOp::cast && parameters != op.whole(1)) {
      return false;
    }
  }
  if (op.has_axis()) arguments.along = layout.place(draft.along) - layout.missing;
  const auto has_same_rank = [&](const Draft& other) { return other.layout.missing == operand.missing; };
  if (!std::ranges::all_of(draft.operands, has_same_rank)) return false;
  auto recipe = op.write(own_shape(operand), arguments, opset);
  if (recipe) draft.recipe = std::move(*recipe);
  return recipe.has_value();
}

void run_definition(Draft& draft, int64_t opset) {
  const Recipe& recipe = draft.recipe;
  Value any;
  Node node;
  node.op = recipe.op;
  node.domain = recipe.domain;
  node.attributes = recipe.attributes;
  node.inputs.assign(draft.operands.size() + recipe.lists.size(), &any);
  node.outputs.assign(recipe.outputs, &any);
  RecipeContext op(node, opset);
  for (const Draft& operand : draft.operands) op.add_tensor(own_shape(operand.layout));
  for (const Recipe::List& list : recipe.lists) op.add_list(list);
  try {
    op_of(node)->define(op);
  } catch (const CannotRun&) {
    draft.is_defined = 0;
    return;
  }
  OpContext::Result& result = op.results()[recipe.result];
  Layout& layout = draft.layout;
  for (size_t axis = layout.missing; axis < layout.extents.size(); ++axis)
    layout.extents[axis] = result.type.shape.value()[layout.place(axis) - layout.missing];
  draft.is_defined = op.required() && operands_fit(draft);
  draft.movement = std::move(result.movement);
}

Parameters parameters_of(const RuleTerm& term, const Binding& binding, size_t axis) {
  Parameters values = term.op->whole(0);
  for (size_t index = 0; index < term.parameters.size(); ++index)
    values[index] = binding.value(term.parameters[index], axis);
  return values;
}

std::optional<Draft> draft_replacement(const RuleTerm& term, const Drafting& drafting) {
  Draft draft{&term};
  if (!term.op) {
    draft.layout = drafting.binding.tensor(term.tensor).value_or(Layout{});
    return draft;
  }
  for (const RuleTerm& inner : term.operands) {
    auto operand = draft_replacement(inner, drafting);
    if (!operand) return std::nullopt;
    if (inner.op) run_definition(*operand, drafting.opset);
    draft.operands.push_back(std::move(*operand));
  }
  if (term.is(RuleOp::reshape)) return draft;  // to the shape of the pattern's result
  std::vector<Expr> along;
  for (size_t axis = 0; axis < drafting.binding.axes(); ++axis) {
    draft.parameters.push_back(drafting.parameters(term, axis));
    if (term.op->has_axis()) along.push_back(drafting.binding.value(term.along, axis));
  }
  const auto axis = along.empty() ? 0 : drafting.pick_axis(term, along);
  draft.along = axis.value_or(0);
  if (!axis || !write_recipe(draft, drafting.opset, drafting.result.missing)) return std::nullopt;
  return draft;
}

}  // namespace shapewright
