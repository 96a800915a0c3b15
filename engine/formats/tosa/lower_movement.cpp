// The ops that only move elements, and `UnravelIndex`.
#include <algorithm>
#include <numeric>

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

Results reshape(const Site& site) { return {site.to.reshape(site.operands[0], site.output_shape())}; }
Results expand(const Site& site) { return {site.to.broadcast(site.operands[0], site.output_shape())}; }

Results slice(const Site& site) {
  const auto cuts = site.node.slice();
  if (!cuts || cuts->kind == sw::StaticSlice::run_time)
    throw sw::Error("its bounds are run-time data, and those of TOSA's slice are attributes");
  std::map<size_t, Picking> pickings;
  for (size_t at = 0; at < cuts->axes.size(); ++at) {
    const auto axis = static_cast<size_t>(cuts->axes[at]);
    pickings[axis] = {site.operands[0]->shape[axis], cuts->starts[at], cuts->counts[at], cuts->steps[at]};
  }
  const Result picked = lower_slice(site.to, site.operands[0], pickings);
  return {site.node.op() == "shapewright.StridedSlice" ? site.to.reshape(picked, site.output_shape())
                                                       : picked};
}

Results split(const Site& site) {
  const size_t axis = site.axis(0);
  Results parts;
  sw::Dim start = 0;
  for (const sw::Value& part : site.node.outputs()) {
    const sw::Dim count = part.shape()[axis];
    const Picking picking{site.operands[0]->shape[axis], start, count, 1};
    // An empty part is refused only if something needs it.
    parts.push_back(count == 0 ? site.to.add({"const", {}, "", part.element(), part.shape()})
                               : lower_slice(site.to, site.operands[0], {{axis, picking}}));
    start = start + count;
  }
  return parts;
}

Results transpose(const Site& site) {
  Integers reversed(site.operands[0]->rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return {site.to.transpose(site.operands[0], site.attribute("perm", reversed))};
}

Results concat(const Site& site) {
  const size_t axis = site.axis(0);
  Results parts = site.operands;
  std::erase_if(parts, [&](Result part) { return part->shape[axis] == 0; });
  return {parts.empty() ? site.operands[0] : site.to.concat(parts, axis)};
}

Results pad(const Site& site) {
  if (site.attribute<std::string>("mode", "constant") != "constant")
    throw sw::Error("TOSA pads only with a constant");
  const Result input = site.operands[0];
  const auto rank = static_cast<int64_t>(input->rank());
  const Integers pads = site.constants(1, "pads");
  const Integers axes = site.constants(3, "axes");
  Integers amounts(2 * input->rank());
  std::map<size_t, Picking> crops;
  sw::Shape shape = input->shape;
  for (size_t at = 0; 2 * at < pads.size(); ++at) {
    const size_t axis = axes.empty() ? at : static_cast<size_t>((axes[at] + rank) % rank);
    const int64_t front = pads[at];
    const int64_t back = pads[at + pads.size() / 2];
    amounts[2 * axis] = std::max<int64_t>(front, 0);
    amounts[2 * axis + 1] = std::max<int64_t>(back, 0);
    shape[axis] = input->shape[axis] + amounts[2 * axis] + amounts[2 * axis + 1];
    if (front < 0 || back < 0)
      crops[axis] = {shape[axis], sw::Dim(amounts[2 * axis]) - front, site.output_shape()[axis], 1};
  }
  Results operands{input, site.to.int32s({rank, 2}, amounts)};
  if (site.has(2)) operands.push_back(site.to.reshape(site.operands[2], {}));
  if (const float value = site.attribute("value", 0.0F); value != 0)
    operands.push_back(site.to.splat(value, input->element, 0));
  const Result padded =
      shape == input->shape ? input : site.to.add({"pad", operands, "", input->element, shape});
  return {lower_slice(site.to, padded, crops)};
}

Results tile(const Site& site) {
  constexpr int64_t kMostJoinedCopies = 256;
  const Integers repeats = site.constants(1, "repeats");
  Result tiled = site.operands[0];
  if (dynamic_count(tiled->shape) <= 1 || std::ranges::min(repeats) < 1)
    return {site.to.add(
        {"tile", {tiled}, "multiples = " + array_attribute(repeats), tiled->element, site.output_shape()})};
  if (std::ranges::max(repeats) > kMostJoinedCopies)
    throw sw::Error("TOSA's tile may hold only one '?'" + site.to.shape_advice(tiled->shape));
  for (size_t axis = 0; axis < repeats.size(); ++axis)
    tiled = site.to.concat(Results(repeats[axis], tiled), axis);
  return {tiled};
}

Results fill(const Site& site) {
  sw::Tensor value = site.attribute("value", sw::Tensor::of_floats({}, {0}));
  value.dims.clear();
  return {site.to.broadcast(site.to.constant(value), site.output_shape())};
}

Results range(const Site& site) {
  constexpr int64_t kLongest = 1 << 20;
  const auto count = site.to.facts().settled(site.output_shape()[0]).constant();
  if (!count || *count > kLongest)
    throw sw::Error("its length must be a small constant" + site.to.shape_advice(site.output_shape()));
  TosaFunction& to = site.to;
  const sw::ElementType element = site.operands[0]->element;
  // 16-bit floats cannot count far, so ONNX counts in float32.
  const sw::ElementType wide = element == float16 || element == bfloat16 ? float32 : element;
  const Result steps = to.cast(to.int32s({*count}, ascending(0, *count)), wide);
  const Result distances = to.pointwise("mul", {steps, to.cast(site.operands[2], wide)});
  return {to.cast(to.pointwise("add", {to.cast(site.operands[0], wide), distances}), element)};
}

/// A size as an int32 scalar. One that is not constant is the sum of that many ones.
Result size_as_data(TosaFunction& to, const sw::Dim& size) {
  if (size.constant()) return to.int32s({}, {*size.constant()});
  const Result ones = to.broadcast(to.splat(1, int32, 1), {size});
  return to.reshape(to.add({"reduce_sum", {ones}, "axis = 0 : i32", int32, {1}}), {});
}

/// ONNX counts a negative index from the back.
Result from_front(TosaFunction& to, Result indices, const sw::Dim& extent) {
  indices = to.cast(indices, int32);
  const Result is_negative = to.pointwise("greater", {to.splat(0, int32, indices->rank()), indices}, boolean);
  return to.pointwise("select",
                      {is_negative, to.pointwise("add", {indices, size_as_data(to, extent)}), indices});
}

/// `rows` counts through the first `axes` axes of `table`.
Result gather_rows(TosaFunction& to, Result table, size_t axes, Result rows) {
  const std::span dims(table->shape);
  const sw::Dim width = element_product(dims.subspan(axes));
  const sw::Dim count = element_product(rows->shape);
  const Results operands{to.reshape(table, {1, element_product(dims.first(axes)), width}),
                         to.reshape(rows, {1, count})};
  sw::Shape shape = rows->shape;
  shape.insert(shape.end(), dims.begin() + static_cast<ptrdiff_t>(axes), dims.end());
  return to.reshape(to.add({"gather", operands, "", table->element, {1, count, width}}), shape);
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
  const bool is_plain = known && std::ranges::all_of(*known, [](int64_t index) { return index >= 0; });
  const Result rows = is_plain ? to.int32s(static_dims(site.operands[1]->shape), *known)
                               : from_front(to, site.operands[1], extent);
  const auto before = static_cast<ptrdiff_t>(axis);
  Integers order = ascending(0, std::ssize(table->shape));
  std::rotate(order.begin(), order.begin() + before, order.begin() + before + 1);
  const Result picked = gather_rows(to, to.transpose(table, order), 1, rows);
  order = ascending(0, std::ssize(picked->shape));
  const auto picked_axes = order.begin() + std::ssize(rows->shape);
  std::rotate(order.begin(), picked_axes, picked_axes + before);
  return {to.transpose(picked, order)};
}

/// Entry `index` of the last axis, without that axis.
Result column(TosaFunction& to, Result table, int64_t index) {
  const Result cut = lower_slice(to, table, {{table->rank() - 1, {table->shape.back(), index, 1, 1}}});
  return to.reshape(cut, {table->shape.begin(), table->shape.end() - 1});
}

Results gather_nd(const Site& site) {
  TosaFunction& to = site.to;
  if (site.attribute<int64_t>("batch_dims", 0) != 0) throw sw::Error("it has batch axes");
  const Result table = site.operands[0];
  const int64_t depth = site.operands[1]->shape.back().constant().value_or(0);
  if (depth < 1)
    throw sw::Error("the length of its tuples must be constant" + to.shape_advice(site.operands[1]->shape));
  Result rows = nullptr;
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Result index =
        from_front(to, column(to, to.cast(site.operands[1], int32), axis), table->shape[axis]);
    rows =
        rows ? to.pointwise("add", {to.pointwise("mul", {rows, size_as_data(to, table->shape[axis])}), index})
             : index;
  }
  return {gather_rows(to, table, static_cast<size_t>(depth), rows)};
}

Results unravel_index(const Site& site) {
  TosaFunction& to = site.to;
  const auto known = site.known(1);
  const Result indices = site.operands[0];
  if (indices->element == int64) {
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
    const Result size = known ? to.int32s(Integers(row.size(), 1), {(*known)[axis]})
                              : column(to, to.cast(site.operands[1], int32), axis);
    const Result quotient = to.pointwise("int_div", {rest, size});
    rows[axis] = to.pointwise("sub", {rest, to.pointwise("mul", {quotient, size})});
    rest = quotient;
  }
  rows[0] = rest;
  return {to.cast(to.concat(rows, 0), indices->element)};
}

constexpr Lowering kLowerings[] = {
    {"Identity", reshape},
    {"Reshape", reshape},
    {"Flatten", reshape},
    {"Squeeze", reshape},
    {"Unsqueeze", reshape},
    {"Expand", expand},
    {"Slice", slice},
    {"shapewright.StaticSlice", slice},
    {"shapewright.StridedSlice", slice},
    {"shapewright.SizedSlice", slice},
    {"Split", split},
    {"Transpose", transpose},
    {"Concat", concat},
    {"Pad", pad},
    {"Tile", tile},
    {"ConstantOfShape", fill},
    {"Range", range},
    {"Gather", gather},
    {"GatherND", gather_nd},
    {"shapewright.UnravelIndex", unravel_index},
};

}  // namespace

std::span<const Lowering> movement_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
