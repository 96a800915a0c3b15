// Gathers and scatters: their indices, and the ops in terms of each other.
#include <algorithm>
#include <numeric>

#include "engine/analysis/facts/progressions.h"
#include "engine/analysis/inference_context.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {
namespace {

constexpr size_t kMostRuns = 16;

using Numbers = std::vector<int64_t>;

int64_t number_of(Expr size) {
  fit_if(size.is_constant());
  return size.offset();
}

/// The axes of the data that the indices count along, in turn.
struct IndexedAxes {
  explicit IndexedAxes(Proposal& proposal) {
    const Node& node = proposal.node();
    fit_if(has_trait(node, Trait::indexed));
    const InferenceContext op(proposal.editor().analysis(), node);
    const Shape& shape = op.shape(0);
    const bool has_tuples = node.op.ends_with("ND");
    first = OpContext::axis(op.int_attribute(has_tuples ? "batch_dims" : "axis", 0), shape.size());
    const int64_t count = has_tuples ? number_of(op.shape(1, 1, SIZE_MAX).back()) : 1;
    fit_if(count > 0 && first + static_cast<size_t>(count) <= shape.size());
    std::copy_n(shape.begin() + static_cast<ptrdiff_t>(first), count, std::back_inserter(extents));
  }

  size_t first;
  Shape extents;
};

/// Constant indices, counted from the start. Unfit if one is out of range, so that the node goes on failing.
Numbers places_in(const Value& indices, const Shape& extents) {
  const Tensor* data = indices.constant.get();
  fit_if(data && !data->bytes.empty());
  Numbers places(static_cast<size_t>(data->size()));
  for (size_t at = 0; at < places.size(); ++at) {
    const int64_t extent = number_of(extents[at % extents.size()]);
    const int64_t index = data->integer(static_cast<int64_t>(at));
    fit_if(index >= -extent && index < extent);
    places[at] = index < 0 ? index + extent : index;
  }
  return places;
}

/// The place of each tuple among all that the axes have.
Numbers offsets_of(const Numbers& places, const Shape& extents) {
  Numbers offsets(places.size() / extents.size());
  for (size_t at = 0; at < places.size(); ++at) {
    int64_t& offset = offsets[at / extents.size()];
    offset = offset * extents[at % extents.size()].offset() + places[at];
  }
  return offsets;
}

/// `shape` with its first `count` axes as one.
Shape as_rows(const Shape& shape, size_t count) {
  Shape rows{product(std::span(shape).first(count))};
  rows.insert(rows.end(), shape.begin() + static_cast<ptrdiff_t>(count), shape.end());
  return rows;
}

/// `GatherND` reads whole rows of the first axes, so the gathered axis goes to the front.
Value* gather_by_tuples(Proposal& proposal, size_t axis) {
  Value* indices = proposal.input(1);
  Shape tuples = Proposal::shape_of(indices);
  const size_t index_rank = tuples.size();
  fit_if(indices->type.element == ElementType::int64);
  tuples.emplace_back(1);
  const auto with_front = [](size_t rank, size_t from, size_t count) {
    Numbers order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(from),
                order.begin() + static_cast<ptrdiff_t>(from + count));
    return order;
  };
  Value* data = proposal.transpose(proposal.input(0),
                                   with_front(Proposal::shape_of(proposal.input(0)).size(), axis, 1));
  Value* picked = proposal.op("GatherND", {data, proposal.reshape(indices, tuples)});
  return proposal.transpose(picked, with_front(proposal.result_shape().size(), index_rank, axis));
}

/// Rows of `data`, by whichever gather the target has.
Value* pick_rows(Proposal& proposal, Value* data, const Numbers& rows) {
  fit_if(std::ssize(rows) <= kLargestTable);
  if (proposal.target().has_op("Gather"))
    return proposal.gather(data, proposal.integers({std::ssize(rows)}, rows), 0);
  return proposal.op("GatherND", {data, proposal.integers({std::ssize(rows), 1}, rows)});
}

/// The offsets in the flattened data of what a `GatherElements` reads.
Numbers element_offsets(Proposal& proposal, size_t axis, const Numbers& places) {
  const Shape& from = Proposal::shape_of(proposal.input(0));
  const Shape& to = proposal.result_shape();
  Numbers offsets(places.size());
  for (size_t at = 0; at < places.size(); ++at) {
    int64_t stride = 1;
    auto rest = static_cast<int64_t>(at);
    for (size_t along = to.size(); along-- > 0; rest /= number_of(to[along])) {
      offsets[at] += stride * (along == axis ? places[at] : rest % number_of(to[along]));
      stride *= number_of(from[along]);
    }
  }
  return offsets;
}

}  // namespace

void indices_from_zero(Proposal& proposal) {
  const IndexedAxes axes(proposal);
  Value* indices = proposal.input(1);
  const Tensor* data = indices->constant.get();
  fit_if(data != nullptr);
  if (constants_of(axes.extents))
    return proposal.give_operand(
        1, proposal.integers(data->dims, places_in(*indices, axes.extents), data->element));
  fit_if(data->dims.empty() && data->element == ElementType::int64);
  const Expr place = axes.extents[0] + data->integer(0);
  proposal.require(ge(place, 0), "that the index is in range");
  proposal.give({proposal.copy({proposal.input(0), proposal.scalar(place)})});
}

void indices_as_int32(Proposal& proposal) {
  const IndexedAxes axes(proposal);
  Value* indices = proposal.input(1);
  fit_if(!proposal.node().op.ends_with("ND") && proposal.breaches()[0].operand == 1 &&
         indices->type.element == ElementType::int64);
  // A larger index would wrap, and might then pass where it failed before.
  const auto line =
      progression_of(*indices, [&](Expr claim) { return proposal.scope().proves_quickly(claim); });
  if (!line) throw Unfit{};
  proposal.require(fits_int32(*line, Proposal::shape_of(indices)), "that each index fits in int32");
  proposal.give_operand(1, proposal.cast(indices, ElementType::int32));
}

void gather_as_slices(Proposal& proposal) {
  fit_if(proposal.node().is("Gather"));
  const IndexedAxes axes(proposal);
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t place : places_in(*proposal.input(1), axes.extents)) {
    if (runs.empty() || runs.back().first + runs.back().second != place) runs.emplace_back(place, 0);
    ++runs.back().second;
  }
  fit_if(runs.size() <= kMostRuns);
  std::vector<Value*> parts;
  parts.reserve(runs.size());
  for (const auto& [start, count] : runs)
    parts.push_back(proposal.slice(proposal.input(0), axes.first, start, count));
  proposal.give({proposal.reshape(proposal.concat(std::move(parts), axes.first), proposal.result_shape())});
}

void gather_in_other_terms(Proposal& proposal) {
  const Node& node = proposal.node();
  const IndexedAxes axes(proposal);
  if (node.is("Gather")) return proposal.give({gather_by_tuples(proposal, axes.first)});
  fit_if(node.is("GatherElements") || (node.is("GatherND") && axes.first == 0));
  const Numbers places = places_in(*proposal.input(1), axes.extents);
  const Shape& shape = Proposal::shape_of(proposal.input(0));
  const bool has_tuples = node.is("GatherND");
  Value* rows =
      proposal.reshape(proposal.input(0), as_rows(shape, has_tuples ? axes.extents.size() : shape.size()));
  const Numbers offsets =
      has_tuples ? offsets_of(places, axes.extents) : element_offsets(proposal, axes.first, places);
  proposal.give({proposal.reshape(pick_rows(proposal, rows, offsets), proposal.result_shape())});
}

void scatter_as_gather(Proposal& proposal) {
  const auto* reduction = proposal.node().attribute<std::string>("reduction");
  fit_if(proposal.node().is("ScatterND") && (!reduction || *reduction == "none"));
  const IndexedAxes axes(proposal);
  const Numbers written = offsets_of(places_in(*proposal.input(1), axes.extents), axes.extents);
  const Shape rows = as_rows(proposal.result_shape(), axes.extents.size());
  const int64_t count = number_of(rows[0]);
  fit_if(count <= kLargestTable);
  Numbers sources(static_cast<size_t>(count));
  std::iota(sources.begin(), sources.end(), 0);
  for (int64_t next = count; const int64_t row : written) {
    fit_if(std::exchange(sources[static_cast<size_t>(row)], next++) == row);  // else the spec gives no result
  }
  Shape new_rows = rows;
  new_rows[0] = std::ssize(written);
  Value* both = proposal.concat(
      {proposal.reshape(proposal.input(0), rows), proposal.reshape(proposal.input(2), new_rows)}, 0);
  proposal.give({proposal.reshape(pick_rows(proposal, both, sources), proposal.result_shape())});
}

}  // namespace shapewright::forms
