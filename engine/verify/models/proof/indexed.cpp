// The forms of gathers and scatters.
#include <algorithm>

#include "engine/analysis/facts/index_bounds.h"
#include "engine/analysis/facts/index_window.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/datum.h"
#include "engine/ops/op.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_reader.h"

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

/// Only where the indices are known to be in range, or the facts say when they are.
Form* NodeReader::by_indices() {
  const Shape& counts = operands_.at(1)->shape;
  const ptrdiff_t tuple_axes = node_.op.ends_with("ND") && !counts.empty() ? 1 : 0;
  if (std::count(counts.begin(), counts.end() - tuple_axes, 0) > 0) {
    if (node_.op.starts_with("Scatter")) return &source();
    return &with_term(Key("empty") << terms::type_number(type_) << shape_, operands_,
                      [](const Index& /*none*/) { return terms::constant(0); });
  }
  const auto proves = [&](Expr claim) { return proves_own(claim); };
  const auto counted = index_window(node_, proves);
  const Value* given = node_.inputs[1];
  while (given->producer && given->producer->is("Concat") && given->producer->inputs.size() == 1)
    given = given->producer->inputs[0];
  const Value& indices = *given;
  if (node_.is("Gather")) {
    const bool is_checked = counted || indices.contents ||
                            (indices.constant && !indices.constant->external) || has_known_ends(&indices);
    const auto places = is_checked ? progression_of(indices, proves) : computed_places();
    if (!places) return taken();
    return &gathered(forms_, source(), shape_, gather_axis(op_), side_.translated(places->first),
                     side_.translated(places->steps));
  }
  if (!counted) return taken();
  const Index starts = side_.translated(counted->starts);
  if (node_.op.starts_with("Scatter")) {
    const bool replaces = op_.string_attribute("reduction", "none") == "none" && counted->extra_axes.empty();
    return replaces ? &overwritten(forms_, source(), *operands_.at(2), starts) : nullptr;
  }
  Shape part = source().shape;
  std::ranges::copy(side_.translated(counted->counts), part.begin());
  return &reshaped(forms_, window(forms_, source(), part, starts), shape_);
}

/// By indices that come at run time, a `Gather` on any axis and a `GatherND` of single places take rows of
/// the first axis.
Form* NodeReader::taken() {
  Form* indices = operands_[1];
  const bool has_tuples = node_.is("GatherND") && op_.int_attribute("batch_dims", 0) == 0 &&
                          !indices->shape.empty() && indices->shape.back() == 1;
  if (indices->is_constant() || (!node_.is("Gather") && !has_tuples)) return nullptr;
  if (has_tuples)
    indices = &reshaped(forms_, *indices, Shape(indices->shape.begin(), indices->shape.end() - 1));
  // An index that is a truth value chooses between two numbers.
  if (indices->function == "Cast" && indices->argument()->element_type() == ElementType::boolean &&
      source().shape == Shape{2}) {
    const auto choice = [&](int64_t place) {
      return &reshaped(forms_, window(forms_, source(), {1}, {place}), {});
    };
    return &applied("Where", {indices->argument(), choice(1), choice(0)});
  }
  const size_t axis = has_tuples ? 0 : gather_axis(op_);
  Form& rows = rotated(forms_, source(), axis, 1);
  Shape shape = indices->shape;
  shape.insert(shape.end(), rows.shape.begin() + 1, rows.shape.end());
  return &rotated(forms_, opaque_part_("rows", {&rows, indices}, shape), indices->shape.size(), axis);
}

}  // namespace shapewright::proof
