#include "engine/verify/models/proof/sequences.h"

#include <algorithm>

#include "engine/verify/models/proof/movement.h"

namespace shapewright::proof {
namespace {

using Members = std::vector<Form*>;

int64_t stated(const Node& node, const char* name, int64_t fallback) {
  const int64_t* value = node.attribute<int64_t>(name);
  return value ? *value : fallback;
}

/// Counted from the front, if it is a constant from `-count` to `last`.
std::optional<ptrdiff_t> position_in(const Form& operand, int64_t count, int64_t last) {
  const auto place =
      operand.integers && operand.integers->size() == 1 ? operand.integers->front().constant() : std::nullopt;
  if (!place || *place < -count || *place > last) return std::nullopt;
  return *place < 0 ? *place + count : *place;
}

std::optional<Members> parts_of(const Node& node, Side& side, Forms& forms) {
  Form& whole = *side.form(node.inputs[0]);
  const auto& types = node.outputs[0]->type.members;
  if (!types || !whole.has_shape) return std::nullopt;
  const size_t axis = OpContext::axis(stated(node, "axis", 0), whole.shape.size());
  Index starts(axis + 1, 0);
  Members parts;
  for (const Type& type : *types) {
    if (!type.shape || std::ranges::count(*type.shape, kVaries) > 0) return std::nullopt;
    const Shape shape = side.translated(*type.shape);
    Shape cut = whole.shape;
    cut[axis] = shape.size() == cut.size() ? shape[axis] : 1;
    parts.push_back(&reshaped(forms, window(forms, whole, cut, starts), shape));
    starts[axis] += cut[axis];
  }
  return parts;
}

std::optional<Members> members_made_by(const Node& node, Side& side, Forms& forms) {
  if (node.is("SplitToSequence")) return parts_of(node, side, forms);
  if (node.is("SequenceConstruct") || node.is("SequenceEmpty")) return side.operands(node);
  const bool inserts = node.is("SequenceInsert");
  if ((!inserts && !node.is("SequenceErase")) || !side.form(node.inputs[0])->members) return std::nullopt;
  Members members = *side.form(node.inputs[0])->members;
  const int64_t last = std::ssize(members) - (inserts ? 0 : 1);
  const Form* operand = side.form(node.input(inserts ? 2 : 1));
  const auto place = operand ? position_in(*operand, std::ssize(members), last) : last;
  if (!place || *place < 0) return std::nullopt;
  if (inserts) {
    members.insert(members.begin() + *place, side.form(node.inputs[1]));
  } else {
    members.erase(members.begin() + *place);
  }
  return members;
}

/// A `SequenceAt` of a tensor that was split into single places, however many.
Form* place_of_split(const Node& node, Side& side, Forms& forms) {
  const Node* split = node.inputs[0]->producer;
  const Form* position = side.form(node.input(1));
  const auto shape = side.shape_of(*node.outputs[0]);
  if (!split || !split->is("SplitToSequence") || split->input(1) || !shape || !position ||
      !position->integers || position->integers->size() != 1 || !side.form(split->inputs[0])->has_shape)
    return nullptr;
  Form& whole = *side.form(split->inputs[0]);
  const size_t axis = OpContext::axis(stated(*split, "axis", 0), whole.shape.size());
  const Expr place = position->integers->front();
  const Expr is_inside = lt(place, whole.shape[axis]) && ge(place, -whole.shape[axis]);
  if (!(side.is_second() ? side.facts.proves(is_inside) : side.facts.scope->assume(is_inside)))
    return nullptr;
  Index starts(axis + 1, 0);
  starts[axis] = select(lt(place, 0), place + whole.shape[axis], place);
  Shape cut = whole.shape;
  cut[axis] = 1;
  return &reshaped(forms, window(forms, whole, cut, starts), *shape);
}

}  // namespace

Form* form_by_members(const Node& node, Side& side, Forms& forms) try {
  const Value* result = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
  const Form* source = side.form(node.input(0));
  if (!result || side.has_own_symbols(*result) || (!source && !node.is("SequenceEmpty"))) return nullptr;
  if (auto members = members_made_by(node, side, forms)) {
    Form& form = forms.add(result->type.inner.empty() ? ElementType::unknown : result->type.inner[0].element,
                           std::nullopt, *members);
    form.members = std::move(members);
    return &form;
  }
  if (source && !source->members && node.is("SequenceAt")) return place_of_split(node, side, forms);
  if (!source || !source->members) return nullptr;
  const Members& members = *source->members;
  if (node.is("SequenceAt") && node.input(1)) {
    const auto place = position_in(*side.form(node.inputs[1]), std::ssize(members), std::ssize(members) - 1);
    return place ? members[static_cast<size_t>(*place)] : nullptr;
  }
  const auto shape = node.is("ConcatFromSequence") ? side.shape_of(*result) : std::nullopt;
  if (!shape) return nullptr;
  return stacked(forms, members, *shape, OpContext::axis(stated(node, "axis", 0), shape->size()),
                 stated(node, "new_axis", 0) != 0);
} catch (const CannotRun&) {
  return nullptr;
}

}  // namespace shapewright::proof
