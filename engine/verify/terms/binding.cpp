#include "engine/verify/terms/binding.h"

#include <algorithm>

#include "engine/ops/movement/slice.h"

namespace shapewright {
namespace {

size_t index_of(const std::vector<std::string>& names, std::string_view name) {
  return static_cast<size_t>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

size_t Layout::place(size_t axis) const {
  return places[axis].is_constant() ? static_cast<size_t>(places[axis].offset()) : axis;
}

Shape Layout::shape() const {
  Shape ordered(extents.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) ordered[place(axis)] = extents[axis];
  return ordered;
}

Binding::Binding(const Rule& rule, size_t axes, Inspector inspector)
    : rule_(rule),
      axes_(axes),
      inspector_(std::move(inspector)),
      parameters_(rule.parameters.size()),
      tensors_(rule.tensors.size()) {}

std::vector<Expr>& Binding::parameter(std::string_view name) {
  return parameters_[index_of(rule_.parameters, name)];
}

const std::vector<Expr>& Binding::parameter(std::string_view name) const {
  return parameters_[index_of(rule_.parameters, name)];
}

Expr Binding::value(const Syntax& formula, size_t axis, std::optional<size_t> other) const {
  if (formula.kind == Syntax::Kind::name) return name_value(formula, axis);
  const auto resolve = [&](const Syntax& syntax) {
    return syntax.kind == Syntax::Kind::name ? name_value(syntax, axis) : call_value(syntax, axis, other);
  };
  return to_expr(formula, std::cref(resolve), Evaluation::lazy);
}

bool Binding::for_each_case(const RuleCondition& condition,
                            const std::function<bool(Expr, size_t)>& visit) const {
  for (size_t axis = 0; axis < axes_; ++axis) {
    for (size_t other = 0; other < axes_; ++other) {
      if (condition.is_of_pairs == (other == axis)) continue;
      const Expr holds = value(condition.formula, axis, other);
      if (!visit(holds.is_condition() ? holds : ne(holds, 0), axis)) return false;
    }
  }
  return true;
}

Expr Binding::name_value(const Syntax& name, size_t axis) const {
  if (const size_t index = index_of(rule_.parameters, name.text); index < parameters_.size())
    return parameters_[index][axis];
  for (size_t index = 0; index < rule_.definitions.size(); ++index) {
    if (rule_.definitions[index].first != name.text) continue;
    defined_.resize(rule_.definitions.size() * axes_);
    std::optional<Expr>& known = defined_[index * axes_ + axis];
    if (!known) known = value(rule_.definitions[index].second, axis);
    return *known;
  }
  throw SyntaxError("the pattern has no parameter named '" + name.text + "'", name.position);
}

Expr Binding::tensor_property(const Syntax& call, size_t axis) const {
  const bool is_named = call.operands.size() == 1 && call.operands[0].kind == Syntax::Kind::name;
  const size_t index = is_named ? index_of(rule_.tensors, call.operands[0].text) : tensors_.size();
  if (index == tensors_.size())
    throw SyntaxError("write " + call.text + "(" + rule_.tensors[0] + ")", call.position);
  const std::optional<Layout>& layout = tensors_[index];
  if (call.text == "type") return layout ? layout->type : hidden_type_;
  if (call.text == "same_shape") {
    if (rule_.pattern.count(RuleOp::reshape) > 0) return inspector_(call.text, 0);
    throw SyntaxError("same_shape is for patterns with a Reshape; compare extents instead", call.position);
  }
  if (!layout)
    throw SyntaxError("the rule's axes end at the Reshape; write Reshape(..., size)", call.position);
  return layout->extents[axis];
}

Expr Binding::call_value(const Syntax& call, size_t axis, std::optional<size_t> other) const {
  const std::string_view name = call.text;
  const auto argument = [&](size_t index) { return value(call.operands[index], axis, other); };
  if (name == "extent" || name == "type" || name == "same_shape") return tensor_property(call, axis);
  if (name == "first" || name == "count") {
    if (call.operands.size() != 4)
      throw SyntaxError("write " + call.text + "(extent, start, end, step)", call.position);
    const Window window = clamp_bounds(argument(0), {argument(1), argument(2), argument(3)});
    return name == "first" ? window.start : window.count;
  }
  if (name == "other") {
    if (!other || call.operands.size() != 1)
      throw SyntaxError("write other(formula), directly in a 'when'", call.position);
    return value(call.operands[0], *other);
  }
  if (name != "constant" && name != "sized" && name != "proved")
    throw SyntaxError("unknown function '" + call.text + "'", call.position);
  Expr all = 1;
  for (size_t index = 0; index < call.operands.size(); ++index)
    all = all && inspector_(name, argument(index));
  return all;
}

}  // namespace shapewright
