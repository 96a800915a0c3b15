// The ops that read or write at indices, and `UnravelIndex`.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// ONNX counts a negative index from the back.
Result from_front(TosaFunction& to, Result indices, const sw::Dim& extent) {
  indices = to.cast(indices, int32);
  if (indices->data &&
      std::ranges::all_of(indices->data->integers(), [](int64_t index) { return index >= 0; }))
    return indices;
  return to.pointwise("select", {is_negative(to, indices),
                                 to.pointwise("add", {indices, size_as_data(to, extent)}), indices});
}

/// A tensor as TOSA's gather and scatter see it: stacks of rows. The first `stacked` axes make the stacks,
/// and the next `counted` ones the rows. Neither op takes bools.
Result as_rows(TosaFunction& to, Result x, size_t stacked, size_t counted) {
  const std::span dims(x->shape);
  return to.reshape(x->element == boolean ? to.cast(x, int8) : x,
                    {element_product(dims.first(stacked)), element_product(dims.subspan(stacked, counted)),
                     element_product(dims.subspan(stacked + counted))});
}

Result row_numbers(TosaFunction& to, Result rows, size_t stacked) {
  const std::span dims(rows->shape);
  return to.reshape(rows, {element_product(dims.first(stacked)), element_product(dims.subspan(stacked))});
}

Result gather_rows(TosaFunction& to, Result table, size_t stacked, size_t counted, Result rows) {
  const Results operands{as_rows(to, table, stacked, counted), row_numbers(to, rows, stacked)};
  sw::Shape shape = rows->shape;
  shape.insert(shape.end(), table->shape.begin() + static_cast<ptrdiff_t>(stacked + counted),
               table->shape.end());
  const sw::Shape picked{operands[0]->shape[0], operands[1]->shape[1], operands[0]->shape[2]};
  return to.cast(to.reshape(to.add({"gather", operands, "", operands[0]->element, picked}), shape),
                 table->element);
}

/// TOSA's scatter may not write a row twice, so each row looks for the last update to it, or for all.
Result scatter_rows(const Site& site, Result table, size_t stacked, size_t counted, Result rows,
                    Result updates) {
  TosaFunction& to = site.to;
  const Result old = as_rows(to, table, stacked, counted);
  const Result targets = as_rows(to, rows, stacked, rows->rank() - stacked);
  const Result fresh = as_rows(to, updates, stacked, rows->rank() - stacked);
  const std::string reduction = site.word("reduction", "none");
  Result result = nullptr;
  if (reduction == "none" && (site.node.op() == "ScatterND" || targets->shape[1] == 1)) {
    // The spec leaves the result of this op open if an index occurs twice.
    result = to.add({"scatter", {old, row_numbers(to, rows, stacked), fresh}, "", old->element, old->shape});
    return to.cast(to.reshape(result, table->shape), table->element);
  }
  const Result hits =
      to.pointwise("equal", {targets, to.positions(to.fixed(old->shape[1], "the number of its rows"), 2, 3)});
  if (reduction == "none") {
    const Result order = to.positions(to.fixed(targets->shape[1], "the number of its updates"), 1, 3);
    const Result last =
        to.reshape(to.along("reduce_max", to.pointwise("select", {hits, order, to.like(-1, order)}), 1),
                   {old->shape[0], old->shape[1]});
    const Result is_kept = to.reshape(is_negative(to, last), {old->shape[0], old->shape[1], 1});
    result =
        to.pointwise("select", {is_kept, old, gather_rows(to, fresh, 1, 1, to.clamp(last, 0, HUGE_VAL))});
    return to.cast(to.reshape(result, table->shape), table->element);
  }
  if (reduction != "add" && reduction != "max" && reduction != "min")
    throw sw::Error("of the reductions, only add, max and min are lowered");
  const bool adds = reduction == "add";
  const Result terms = to.reshape(is_narrow(fresh->element) ? to.cast(fresh, int32) : fresh,
                                  {old->shape[0], targets->shape[1], 1, old->shape[2]});
  const double idle = adds ? 0 : reduction == "max" ? lowest_of(old->element) : highest_of(old->element);
  const Result spread = to.pointwise(
      "select",
      {to.reshape(hits, {old->shape[0], targets->shape[1], old->shape[1], 1}), terms, to.like(idle, terms)});
  const Result gathered =
      to.reshape(to.along(adds ? "reduce_sum" : "reduce_" + reduction, spread, 1), old->shape);
  result = to.pointwise(adds ? "add" : reduction + "imum", {old, to.cast(gathered, old->element)});
  return to.cast(to.reshape(result, table->shape), table->element);
}

Results gather(const Site& site) {
  TosaFunction& to = site.to;
  const size_t axis = site.axis(0);
  const Result table = site.operands[0];
  const sw::Dim& extent = table->shape[axis];
  const auto known = site.known(1);
  if (known && known->size() == 1) {
    const Picking one{extent, known->front() < 0 ? extent + known->front() : known->front(), 1, 1};
    return {to.reshape(lower_slice(to, table, {{axis, one}}), site.output_shape())};
  }
  const Result rows =
      known ? to.integers(int32, static_dims(site.operands[1]->shape), *known) : site.operands[1];
  return {gather_along(to, table, axis, from_front(to, rows, extent))};
}

/// Entry `index` of the last axis, without that axis.
Result column(TosaFunction& to, Result table, int64_t index) {
  const Result cut = lower_slice(to, table, {{table->rank() - 1, {table->shape.back(), index, 1, 1}}});
  return to.reshape(cut, {table->shape.begin(), table->shape.end() - 1});
}

/// The row that each tuple of operand 1 stands for, and the length of the tuples.
std::pair<Result, size_t> rows_of_tuples(const Site& site, size_t stacked) {
  TosaFunction& to = site.to;
  const int64_t depth = to.fixed(site.operands[1]->shape.back(), "the length of its tuples");
  if (depth < 1) throw sw::Error("its tuples are empty");
  Result rows = nullptr;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const sw::Dim& extent = site.operands[0]->shape[stacked + axis];
    const Result index = from_front(to, column(to, to.cast(site.operands[1], int32), axis), extent);
    rows = rows ? to.pointwise("add", {to.pointwise("mul", {rows, size_as_data(to, extent)}), index}) : index;
  }
  return {rows, depth};
}

Results gather_nd(const Site& site) {
  const auto stacked = static_cast<size_t>(site.attribute<int64_t>("batch_dims", 0));
  const auto [rows, depth] = rows_of_tuples(site, stacked);
  return {gather_rows(site.to, site.operands[0], stacked, depth, rows)};
}

Results scatter_nd(const Site& site) {
  const auto [rows, depth] = rows_of_tuples(site, 0);
  return {scatter_rows(site, site.operands[0], 0, depth, rows, site.operands[2])};
}

Results pick_elements(const Site& site) {
  const size_t axis = site.axis(0);
  const Result table = site.operands[0];
  return {gather_elements(site.to, table, axis, from_front(site.to, site.operands[1], table->shape[axis]))};
}

Results scatter_elements(const Site& site) {
  TosaFunction& to = site.to;
  const size_t axis = site.axis(0);
  const size_t last = site.operands[0]->rank() - 1;
  const Result table = to.move_axis(site.operands[0], axis, last);
  const Result rows = to.move_axis(from_front(to, site.operands[1], table->shape[last]), axis, last);
  if (!std::equal(rows->shape.begin(), rows->shape.end() - 1, table->shape.begin()))
    throw sw::Error("its indices must cover the other axes" + to.shape_advice(rows->shape));
  return {to.move_axis(scatter_rows(site, table, last, 1, rows, to.move_axis(site.operands[2], axis, last)),
                       last, axis)};
}

Results one_hot(const Site& site) {
  TosaFunction& to = site.to;
  if (is_float(site.operands[0]->element)) throw sw::Error("its indices are floats");
  sw::Shape shape = site.output_shape();
  const auto axis =
      static_cast<size_t>((site.attribute<int64_t>("axis", -1) + std::ssize(shape)) % std::ssize(shape));
  const int64_t depth = to.fixed(std::exchange(shape[axis], 1), "its depth");
  const Result places = to.reshape(from_front(to, site.operands[0], depth), shape);
  return {to.pointwise("select", {to.pointwise("equal", {places, to.positions(depth, axis, shape.size())}),
                                  to.cut(site.operands[2], 0, 1, 1), to.cut(site.operands[2], 0, 0, 1)})};
}

Results unravel_index(const Site& site) {
  TosaFunction& to = site.to;
  const auto known = site.known(1);
  const Result indices = site.operands[0];
  if (site.node.inputs()[0].element() == int64) {
    const auto times = [](double product, int64_t dim) { return product * static_cast<double>(dim); };
    if (!known || std::accumulate(known->begin(), known->end(), 1.0, times) > 0x1p31) {
      throw sw::Error("its indices may be past int32, which is all that TOSA divides" +
                      to.shape_advice(site.node.inputs()[1].contents().value_or(sw::Shape{})));
    }
  }
  const int64_t count = site.operands[1]->shape[0].constant().value_or(0);
  if (count < 1 || count > 64)
    throw sw::Error("the number of its dimensions must be a small constant" +
                    to.shape_advice(site.operands[1]->shape));
  sw::Shape row = indices->shape;
  row.insert(row.begin(), 1);
  Result rest = to.reshape(to.cast(indices, int32), row);
  Results rows(static_cast<size_t>(count));
  for (int64_t axis = count - 1; axis > 0; --axis) {
    const Result size = known ? to.integers(int32, Integers(row.size(), 1), {(*known)[axis]})
                              : column(to, to.cast(site.operands[1], int32), axis);
    const Result quotient = to.pointwise("intdiv", {rest, size});
    rows[axis] = to.pointwise("sub", {rest, to.pointwise("mul", {quotient, size})});
    rest = quotient;
  }
  rows[0] = rest;
  return {to.cast(to.concat(rows, 0), indices->element)};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Gather", gather}, {"GatherND", gather_nd}, {"GatherElements", pick_elements}, {"ScatterND", scatter_nd},
    {"ScatterElements", scatter_elements}, {"OneHot", one_hot}, {"shapewright.UnravelIndex", unravel_index},
};
// clang-format on

}  // namespace

/// One that is not constant is the sum of that many ones.
Result size_as_data(TosaFunction& to, const sw::Dim& size) {
  if (size.constant()) return to.integers(int32, {}, {*size.constant()});
  return to.reshape(to.along("reduce_sum", to.broadcast(to.splat(1, int32, 1), {size}), 0), {});
}

Result gather_along(TosaFunction& to, Result table, size_t axis, Result rows) {
  if (table->name == "transpose" && rows->rank() == 1)
    return to.transpose(gather_along(to, table->operands[0], table->numbers[axis], rows), table->numbers);
  const sw::Shape before(table->shape.begin(), table->shape.begin() + static_cast<ptrdiff_t>(axis));
  if (dynamic_count(table->shape) + dynamic_count(rows->shape) == 0) {
    sw::Shape shape = before;
    shape.insert(shape.end(), rows->shape.begin(), rows->shape.end());
    return gather_rows(to, table, axis, 1, to.broadcast(rows, shape));
  }
  // The stacks cannot be counted, so the axis goes to the front.
  const Result picked = gather_rows(to, to.move_axis(table, axis, 0), 0, 1, rows);
  Integers order = ascending(0, std::ssize(picked->shape));
  const auto picked_axes = order.begin() + std::ssize(rows->shape);
  std::rotate(order.begin(), picked_axes, picked_axes + std::ssize(before));
  return to.transpose(picked, order);
}

Result gather_elements(TosaFunction& to, Result table, size_t axis, Result indices) {
  std::map<size_t, Picking> covered;
  for (size_t other = 0; other < table->rank(); ++other) {
    if (other != axis && table->shape[other] != indices->shape[other])
      covered[other] = {table->shape[other], 0, indices->shape[other], 1};
  }
  const size_t last = table->rank() - 1;
  table = to.move_axis(lower_slice(to, table, covered), axis, last);
  return to.move_axis(gather_rows(to, table, last, 1, to.move_axis(indices, axis, last)), last, axis);
}

std::span<const Lowering> indexing_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
