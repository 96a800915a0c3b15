#include "engine/verify/rules/rule_instance.h"

#include <algorithm>

#include "engine/verify/terms/element_source.h"

namespace shapewright {
namespace {

constexpr Interval kElementTypes{1, 127};

/// One axis shows a difference. Between two paddings it may take one for each.
size_t spare_axes(const Rule& rule) { return rule.pattern.count(RuleOp::pad) > 1 ? 2 : 1; }

void collect_definedness(const Draft& draft, std::vector<Expr>& claims) {
  for (const Draft& operand : draft.operands) collect_definedness(operand, claims);
  const Atom* atom = draft.is_defined.atom();
  if (atom && atom->kind == AtomKind::all) {
    claims.insert(claims.end(), atom->operands.begin(), atom->operands.end());
  } else {
    claims.push_back(draft.is_defined);
  }
}

/// The definition of Gather sees the number of its indices, and here not the indices themselves.
Expr indices_are_in_range(const Draft& gather) {
  const auto& [first, length, step] = gather.parameters[gather.along];
  const Expr extent = gather.operands[0].layout.extents[gather.along];
  const auto fits = [&](Expr index) { return ge(index + extent, 0) && lt(index, extent); };
  return ge(length, 0) && (eq(length, 0) || (fits(first) && fits(first + (length - 1) * step)));
}

void collect_pointwise(const Draft& draft, std::vector<const Draft*>& found) {
  if (draft.term->is(RuleOp::pointwise)) found.push_back(&draft);
  for (const Draft& operand : draft.operands) collect_pointwise(operand, found);
}

const Draft& innermost(const Draft& draft) {
  return draft.operands.empty() ? draft : innermost(draft.operands[0]);
}

}  // namespace

RuleInstance::RuleInstance(const Rule& rule, size_t axes, bool any_order, Chooser choose)
    : rule_(rule),
      any_order_(any_order),
      choose_(std::move(choose)),
      binding_(rule, axes,
               [this](std::string_view question, Expr subject) { return inspect(question, subject); }) {
  std::vector<Expr> places(axes);
  for (int64_t place = 0; Expr & entry : places) entry = place++;
  pattern_ = draft_pattern(rule.pattern.core(), any_order ? new_places() : places);
  collect_definedness(pattern_, premises_);
  if (rule.pattern.count(RuleOp::reshape) > 0) {
    same_shape_ = ne(symbol("same_shape", {0, 1}, axes), 0);
    premises_.push_back(implies(same_shape_, eq(product(pattern_.layout.extents), tensor_size())));
  }
  const auto suppose = [&](Expr holds, size_t /*axis*/) {
    premises_.push_back(holds);
    return true;
  };
  for (const RuleCondition& condition : rule.conditions) binding_.for_each_case(condition, suppose);
  if (rule.where) binding_.for_each_case(*rule.where, suppose);
  replacement_ = draft_replacement(
      rule.replacement,
      {binding_, kRuleOpset, pattern_.layout,
       [&](const RuleTerm& term, size_t axis) { return parameters_of(term, binding_, axis); },
       [&](const RuleTerm& /*term*/, const std::vector<Expr>& along) { return pick_axis(along); }});
  if (replacement_ && rule.replacement.core().op) run_definition(*replacement_, kRuleOpset);
  index_ = symbols_for("index", kAnySize);
  std::erase(premises_, Expr(1));
}

size_t RuleInstance::enough_axes(const Rule& rule) {
  size_t axes = spare_axes(rule);
  for (const auto kind : {RuleOp::concat, RuleOp::split, RuleOp::gather, RuleOp::top_k})
    axes += rule.pattern.count(kind) + rule.replacement.count(kind);
  return axes;
}

bool RuleInstance::is_redundant() const { return binding_.axes() > special_axes_ + spare_axes(rule_); }

Expr RuleInstance::symbol(const std::string& name, Interval range, size_t axis) {
  return symbols_.emplace_back(Symbol{pool_.new_symbol(name, range), axis}).symbol;
}

std::vector<Expr> RuleInstance::symbols_for(const std::string& name, Interval range) {
  std::vector<Expr> all;
  all.reserve(binding_.axes());
  for (size_t axis = 0; axis < binding_.axes(); ++axis)
    all.push_back(symbol(name + " on axis " + std::to_string(axis), range, axis));
  return all;
}

Expr RuleInstance::new_type(const std::string& name) {
  return types_.emplace_back(symbol(name, kElementTypes, 0));
}

std::vector<Expr> RuleInstance::symbols() const {
  std::vector<Symbol> sorted = symbols_;
  std::ranges::stable_sort(sorted, {}, &Symbol::axis);
  std::vector<Expr> all;
  all.reserve(sorted.size());
  for (const Symbol& entry : sorted) all.push_back(entry.symbol);
  return all;
}

/// What the graph at hand looks like says nothing about a value, so the answer may go either way. It is the
/// same each time, though, and only what is true is ever proved.
Expr RuleInstance::inspect(std::string_view question, Expr subject) {
  if (question == "same_shape") return same_shape_;
  for (const auto& [asked, about, answer] : answers_) {
    if (asked == question && about == subject) return answer;
  }
  size_t axis = 0;
  for (const Symbol& entry : symbols_) {
    if (std::ranges::count(subject.symbols(), entry.symbol.atom()) > 0) axis = std::max(axis, entry.axis);
  }
  const Expr says_yes = ne(symbol(std::string(question), {0, 1}, axis), 0);
  const Expr answer = question == "proved" ? says_yes && subject : says_yes;
  answers_.emplace_back(question, subject, answer);
  return answer;
}

/// Axes that no op has chosen yet are all alike, so only the first of them is tried. A Reshape
/// tells them apart.
size_t RuleInstance::choose_axis() {
  const size_t axis =
      choose_(rule_.most_axes ? binding_.axes() : std::min(binding_.axes(), special_axes_ + 1));
  special_axes_ = std::max(special_axes_, axis + 1);
  return axis;
}

std::vector<Expr> RuleInstance::new_places() {
  std::vector<Expr> places;
  if (any_order_) {
    places = symbols_for("place", kInputSize);
    for (size_t axis = 0; axis < places.size(); ++axis) {
      for (size_t other = 0; other < axis; ++other) premises_.push_back(ne(places[axis], places[other]));
    }
    return places;
  }
  for (size_t place = 0; place < binding_.axes(); ++place)
    places.insert(places.end() - static_cast<ptrdiff_t>(choose_(place + 1)), static_cast<int64_t>(place));
  return places;
}

std::optional<size_t> RuleInstance::pick_axis(const std::vector<Expr>& along) {
  const auto is_set = [](Expr entry) { return entry != 0; };
  const size_t chosen = constants_of(along)
                            ? static_cast<size_t>(std::ranges::find_if(along, is_set) - along.begin())
                            : choose_axis();
  for (size_t axis = 0; axis < along.size(); ++axis)
    premises_.push_back(axis == chosen ? ne(along[axis], 0) : eq(along[axis], 0));
  return chosen < along.size() ? std::optional(chosen) : std::nullopt;
}

void RuleInstance::bind(const Syntax& name, const std::vector<Expr>& values) {
  std::vector<Expr>& bound = binding_.parameter(name.text);
  if (bound.empty()) bound = values;
  for (size_t axis = 0; axis < values.size(); ++axis) premises_.push_back(eq(bound[axis], values[axis]));
}

Draft RuleInstance::draft_tensor(const RuleTerm& term, const std::vector<Expr>& places) {
  const std::string& name = rule_.tensors[term.core().tensor];
  if (term.is(RuleOp::reshape)) {
    binding_.hidden_type() = new_type("type(" + name + ")");
    const Layout layout{symbols_for("size", kAnySize), places, 0, binding_.hidden_type()};
    if (!term.parameters.empty()) bind(term.parameters[0], layout.extents);
    return {&term, {}, layout};
  }
  std::optional<Layout>& layout = binding_.tensor(term.tensor);
  if (!layout)
    layout = {symbols_for("extent(" + name + ")", kAnySize), places, 0, new_type("type(" + name + ")")};
  for (size_t axis = 0; axis < places.size(); ++axis)
    premises_.push_back(eq(layout->places[axis], places[axis]));
  return {&term, {}, *layout};
}

void RuleInstance::bind_parameters(Draft& draft, const std::vector<Expr>& places) {
  const RuleTerm& term = *draft.term;
  const Layout& operand = draft.operands[0].layout;
  const size_t axes = places.size();
  if (term.op->has_axis()) {
    std::vector<Expr>& along = binding_.parameter(term.along.text);
    if (along.empty()) {
      along.resize(axes);
      along[choose_axis()] = 1;
    }
    draft.along = static_cast<size_t>(std::ranges::find(along, Expr(1)) - along.begin());
  }
  for (const Expr extent : operand.extents) draft.parameters.push_back(term.op->whole(extent));
  for (size_t index = 0; index < term.parameters.size(); ++index) {
    const Syntax& name = term.parameters[index];
    std::vector<Expr> values = binding_.parameter(name.text);
    if (term.is(RuleOp::transpose)) values = index == 0 ? operand.places : places;
    if (values.empty() && term.is(RuleOp::cast)) values.assign(axes, new_type(name.text));
    if (values.empty()) values = symbols_for(name.text, {});
    for (size_t axis = 0; axis < axes; ++axis) {
      Expr& parameter = draft.parameters[axis][index];
      if (term.op->has_axis() && axis != draft.along) values[axis] = parameter;
      parameter = values[axis];
      if (index == 2 && parameter.is_symbol() && std::ranges::count(steps_, parameter) == 0)
        steps_.push_back(parameter);
    }
    bind(name, values);
  }
}

Draft RuleInstance::draft_pattern(const RuleTerm& term, const std::vector<Expr>& places) {
  if (!term.op || term.is(RuleOp::reshape)) return draft_tensor(term, places);
  Draft draft{&term};
  const std::vector<Expr> inner_places = term.is(RuleOp::transpose) ? new_places() : places;
  for (const RuleTerm& operand : term.operands)
    draft.operands.push_back(draft_pattern(operand, inner_places));
  bind_parameters(draft, places);
  write_recipe(draft, kRuleOpset, 0);
  run_definition(draft, kRuleOpset);
  if (term.is(RuleOp::gather)) premises_.push_back(indices_are_in_range(draft));
  for (size_t axis = 0; term.is(RuleOp::expand) && axis < places.size(); ++axis) {
    // In a pattern, `size` is the extent of the result.
    premises_.push_back(eq(draft.layout.extents[axis], draft.parameters[axis][0]));
    draft.layout.extents[axis] = draft.parameters[axis][0];
  }
  return draft;
}

std::string RuleInstance::describe(const Assignment& sizes) const {
  const auto show = [&](Expr e) { return std::to_string(evaluate(e, sizes).value_or(0)); };
  std::string text;
  const auto add = [&](const std::string& name, const std::vector<Expr>& values) {
    text += (text.empty() ? "" : ", ") + name + (values.size() > 1 ? " = [" : " = ");
    for (size_t axis = 0; axis < values.size(); ++axis) text += (axis > 0 ? ", " : "") + show(values[axis]);
    if (values.size() > 1) text += "]";
  };
  for (size_t index = 0; index < rule_.tensors.size(); ++index) {
    if (const auto& layout = binding_.tensor(index))
      add("extent(" + rule_.tensors[index] + ")", layout->extents);
  }
  for (const std::string& name : rule_.parameters) add(name, binding_.parameter(name));
  return text;
}

bool RuleInstance::has_reshape() const {
  return rule_.pattern.count(RuleOp::reshape) > 0 || rule_.replacement.is(RuleOp::reshape);
}

Expr RuleInstance::tensor_size() const { return product(innermost(pattern_).layout.extents); }

std::vector<Expr> RuleInstance::is_defined() const {
  if (rule_.replacement.is(RuleOp::reshape)) return {eq(product(pattern_.layout.extents), tensor_size())};
  std::vector<Expr> claims;
  collect_definedness(*replacement_, claims);
  // A function is known to be defined only for the type that it has in the pattern.
  std::vector<const Draft*> uses;
  collect_pointwise(pattern_, uses);
  const size_t matched = uses.size();
  collect_pointwise(*replacement_, uses);
  for (const Draft* use : std::span(uses).subspan(matched)) {
    const auto is_same = [&](const Draft* other) { return other->term->fill == use->term->fill; };
    claims.push_back(eq(use->layout.type, (*std::ranges::find_if(uses, is_same))->layout.type));
  }
  return claims;
}

std::vector<Expr> RuleInstance::has_same_shape() const {
  const Layout& before = pattern_.layout;
  if (has_reshape())
    return {rule_.replacement.op ? 1 : same_shape_, eq(before.type, innermost(pattern_).layout.type)};
  const Layout& after = replacement_->layout;
  std::vector<Expr> claims{eq(before.type, after.type)};
  for (size_t axis = 0; axis < index_.size(); ++axis) {
    // Where the order is known, tensors whose axes differ may still have the same shape.
    claims.push_back(any_order_ ? eq(before.extents[axis], after.extents[axis]) &&
                                      eq(before.places[axis], after.places[axis])
                                : eq(before.shape()[axis], after.shape()[axis]));
  }
  return claims;
}

std::vector<Expr> RuleInstance::reads_same_elements() const {
  const ElementSource before = source_of(rule_, pattern_, index_);
  std::vector<Expr> claims;
  if (has_reshape()) {
    claims = {
        eq(before.origin, 0), eq(before.sorted_along, -1), eq(before.applied, 0),
        eq(flat_position(innermost(pattern_).layout, before.index), flat_position(pattern_.layout, index_))};
  } else {
    std::vector<Expr> index = index_;  // the same position, by the axes as the replacement orders them
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index_[replacement_->layout.place(axis)];
    const ElementSource after = source_of(rule_, *replacement_, index);
    claims = {eq(before.origin, after.origin), eq(before.sorted_along, after.sorted_along),
              eq(before.applied, after.applied)};
    for (size_t axis = 0; axis < index.size(); ++axis)
      claims.push_back(eq(before.index[axis], after.index[axis]));
  }
  return claims;
}

}  // namespace shapewright
