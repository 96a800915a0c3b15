// The forms of gathers and scatters.
#include <algorithm>

#include "engine/analysis/facts/index_bounds.h"
#include "engine/analysis/facts/index_window.h"
#include "engine/analysis/sources.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/datum.h"
#include "engine/ops/op.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_reader.h"
#include "engine/verify/models/proof/tables.h"

namespace shapewright::proof {

/// Of a `Gather` whose indices turn out constant, though inference has not computed them.
std::optional<Progression> NodeReader::computed_places() {
  const Tensor* data = data_of(*operands_[1]);
  if (!data || data->size() == 0) return std::nullopt;
  Value stored;
  stored.type = type_of(*data);
  stored.constant = operands_[1]->data;
  const Expr extent = source().shape[gather_axis(op_)];
  auto places = progression_of(stored, [](Expr claim) { return claim == 1; });
  Expr is_inside = 1;
  for (int64_t at = 0; places && at < data->size(); ++at)
    is_inside = is_inside && lt(data->integer(at), extent) && ge(data->integer(at), -extent);
  const bool holds = side_.is_second() ? side_.facts.proves(is_inside) : side_.facts.scope->assume(is_inside);
  return holds ? places : std::nullopt;
}

/// The second model's indices may be in range by the facts of the first.
std::optional<Progression> NodeReader::places_in_range(std::optional<Progression> places, size_t axis) {
  if (!places) return std::nullopt;
  const Progression own{side_.translated(places->first), side_.translated(places->steps)};
  const Expr extent = source().shape[axis];
  const auto counts = std::span(operands_[1]->shape).first(own.steps.size());
  return side_.facts.proves(lies_within(own, counts, -extent, extent)) ? places : std::nullopt;
}

/// Only where the indices are known to be in range, or the facts say when they are.
Form* NodeReader::by_indices() {
  const ElementType index_type = operands_.at(1)->element_type();
  if (index_type != ElementType::int64 && (index_type != ElementType::int32 || node_.op.ends_with("ND")))
    return nullptr;
  const Shape& counts = operands_.at(1)->shape;
  const ptrdiff_t tuple_axes = node_.op.ends_with("ND") && !counts.empty() ? 1 : 0;
  if (std::count(counts.begin(), counts.end() - tuple_axes, 0) > 0) {
    if (node_.op.starts_with("Scatter")) return &source();
    return &with_term(Key("empty") << terms::type_number(type_) << shape_, operands_,
                      [](const Index& /*none*/) { return terms::constant(0); });
  }
  if (Form* form = node_.is("Gather") ? chosen_rows() : nullptr) return form;
  const auto proves = [&](Expr claim) { return proves_own(claim); };
  const auto counted = index_window(node_, proves);
  const Value* given = node_.inputs[1];
  while (given->producer && given->producer->is("Concat") && given->producer->inputs.size() == 1)
    given = given->producer->inputs[0];
  const Value& indices = *given;
  if (node_.is("Gather")) {
    const bool is_checked = counted || indices.contents ||
                            (indices.constant && !indices.constant->external) || has_known_ends(&indices);
    auto places = is_checked ? progression_of(indices, proves) : computed_places();
    if (!places && !is_checked) places = places_in_range(progression_of(indices, proves), gather_axis(op_));
    if (!places) return taken();
    return &gathered(forms_, source(), shape_, gather_axis(op_), side_.translated(places->first),
                     side_.translated(places->steps));
  }
  if (!counted) {
    const auto columns = has_single_places() ? columns_of(indices, proves) : std::nullopt;
    const auto places = columns ? places_in_range(columns->front(), 0) : std::nullopt;
    return places ? &gathered(forms_, source(), shape_, 0, side_.translated(places->first),
                              side_.translated(places->steps))
                  : taken();
  }
  const Index starts = side_.translated(counted->starts);
  if (node_.op.starts_with("Scatter")) {
    const bool replaces = op_.string_attribute("reduction", "none") == "none" && counted->extra_axes.empty();
    return replaces ? &overwritten(forms_, source(), *operands_.at(2), starts) : nullptr;
  }
  Shape part = source().shape;
  std::ranges::copy(side_.translated(counted->counts), part.begin());
  return &reshaped(forms_, window(forms_, source(), part, starts), shape_);
}

bool NodeReader::has_single_places() const {
  const Shape& counts = operands_[1]->shape;
  return node_.is("GatherND") && op_.int_attribute("batch_dims", 0) == 0 && !counts.empty() &&
         counts.back() == 1;
}

/// A `Gather` by `mask * jumps + places`, with two constant tables, chooses between two gathers.
Form* NodeReader::chosen_rows() {
  // An index that is a truth value chooses between two numbers.
  if (const Node* cast = made_by(node_.inputs[1], "Cast");
      cast && cast->inputs[0]->type.element == ElementType::boolean && source().shape == Shape{2}) {
    const auto choice = [&](int64_t place) {
      return &reshaped(forms_, window(forms_, source(), {1}, {place}), {});
    };
    return &applied("Where", {side_.form(cast->inputs[0]), choice(1), choice(0)});
  }
  const Node* sum = made_by(node_.inputs[1], "Add");
  const Node* jump = sum ? made_by(sum->input(0), "Mul") : nullptr;
  if (!jump || op_.opset() < kSinceBroadcasting) return nullptr;
  const Value* numbers = jump->inputs[0];
  const Node* reshape = made_by(numbers, "Reshape");
  const Node* cast = made_by(reshape ? reshape->input(0) : numbers, "Cast");
  Form& otherwise = *side_.form(sum->inputs[1]);
  const Tensor* jumps = data_of(*side_.form(jump->inputs[1]));
  const Tensor* places = data_of(otherwise);
  if (!cast || cast->inputs[0]->type.element != ElementType::boolean || !jumps || !places ||
      places->element != ElementType::int32 || jumps->dims != places->dims ||
      otherwise.shape != operands_[1]->shape)
    return nullptr;
  std::vector<int64_t> moved(static_cast<size_t>(places->size()));
  for (int64_t at = 0; int64_t & place : moved) {
    place = places->integer(at) + jumps->integer(at);
    ++at;
  }
  const auto table =
      std::make_shared<const Tensor>(make_integer_tensor(ElementType::int64, places->dims, moved));
  const auto if_true = table_term(node_, std::array{&source(), &forms_.constant(table)});
  const auto if_false = table_term(node_, std::array{&source(), &otherwise});
  if (!if_true || !if_false) return nullptr;
  Form& mask = reshaped(forms_, *side_.form(cast->inputs[0]), side_.form(numbers)->shape);
  const auto axis = static_cast<ptrdiff_t>(gather_axis(op_));
  return &with_term(
      Key("choice") << &source() << operands_[1] << Expr(axis), operands_,
      [=, &mask, block = otherwise.shape, type = terms::type_number(type_)](const Index& index) {
        const Index place(index.begin() + axis, index.begin() + axis + std::ssize(block));
        ElementTerm truth = terms::read_broadcast(reference_to(mask), block, place);
        return terms::apply("Where", {std::move(truth), if_true(index), if_false(index)}, type);
      });
}

/// By indices that come at run time, a `Gather` on any axis and a `GatherND` of single places take rows of
/// the first axis.
Form* NodeReader::taken() {
  Form* indices = operands_[1];
  const bool has_tuples = has_single_places();
  if (indices->is_constant() || (!node_.is("Gather") && !has_tuples)) return nullptr;
  if (has_tuples)
    indices = &reshaped(forms_, *indices, Shape(indices->shape.begin(), indices->shape.end() - 1));
  // A Cast that is known to count along has changed no index.
  if (const Node* cast = has_tuples ? nullptr : made_by(node_.inputs[1], "Cast");
      cast && progression_of(*node_.inputs[1], [&](Expr claim) { return proves_own(claim); }))
    indices = side_.form(cast->inputs[0]);
  const size_t axis = has_tuples ? 0 : gather_axis(op_);
  Form& rows = rotated(forms_, source(), axis, 1);
  Shape shape = indices->shape;
  shape.insert(shape.end(), rows.shape.begin() + 1, rows.shape.end());
  return &rotated(forms_, opaque_part_("rows", {&rows, indices}, shape), indices->shape.size(), axis);
}

}  // namespace shapewright::proof
