// The ops that pick elements: slices, splits, gathers and scatters.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

constexpr int64_t kMostParts = 1 << 16;

Values strided_slice(Builder& to, const Call& call) {
  Attributes masks;
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (call.flag(mask)) masks.emplace_back(mask, call.integer(mask));
  }
  const sw::Value begin = call.indices(1);
  const sw::Value end = call.flag("offset") ? to.op("Add", {begin, call.indices(2)}) : call.indices(2);
  return {to.op("shapewright.StridedSlice", {call.input(0), begin, end, call.indices(3)}, masks)};
}

Values slice(Builder& to, const Call& call) {
  return {sized_slice(to, call.input(0), call.indices(1), call.indices(2))};
}

Values reverse(Builder& to, const Call& call) {
  const Integers axes = call.constants(1, "its axes");
  if (axes.empty()) return {call.input(0)};
  const sw::Value back = to.list(Integers(axes.size(), -1));
  return {
      to.op("Slice", {call.input(0), back, to.list(Integers(axes.size(), INT64_MIN)), to.list(axes), back})};
}

size_t part_count(const Call& call, const char* attribute) {
  const int64_t count = call.integer(attribute);
  if (count < 1 || count > kMostParts)
    throw sw::Error("it cannot have " + std::to_string(count) + " outputs");
  return static_cast<size_t>(count);
}

/// With the sizes stated, `Split` fails as TensorFlow does unless the parts are equal.
Values split(Builder& to, const Call& call) {
  const size_t count = part_count(call, "num_split");
  const int64_t axis = call.axis(0);
  const sw::Value parts = to.list({static_cast<int64_t>(count)});
  const sw::Value size = to.op("Div", {to.extent(call.input(1), axis), parts});
  const auto known = known_integers(size);
  const sw::Value sizes = known ? to.list(Integers(count, known->front())) : to.op("Expand", {size, parts});
  return to.ops("Split", {call.input(1), sizes}, count, {{"axis", axis}});
}

Values split_by_sizes(Builder& to, const Call& call) {
  const int64_t axis = call.axis(2);
  sw::Value sizes = call.indices(1);
  if (const auto known = call.known(1); !known || std::ranges::count(*known, -1) > 0) {
    const sw::Value others = to.op("Add", {to.op("ReduceSum", {sizes}), to.list({1})});
    const sw::Value rest = to.op("Sub", {to.extent(call.input(0), axis), others});
    sizes = to.op("Where", {to.op("Equal", {sizes, to.list({-1})}), rest, sizes});
  }
  return to.ops("Split", {call.input(0), sizes}, part_count(call, "num_split"), {{"axis", axis}});
}

Values unpack(Builder& to, const Call& call) {
  const size_t count = part_count(call, "num");
  const int64_t axis = call.integer("axis", 0);
  Values parts = to.ops("Split", {call.input(0), to.list(Integers(count, 1))}, count, {{"axis", axis}});
  for (sw::Value& part : parts) part = to.op("Squeeze", {part, to.list({axis})});
  return parts;
}

/// ONNX counts a negative index from the back, where TensorFlow fails.
sw::Value places(Builder& to, const Call& call, size_t index) {
  constexpr std::string_view kWhat = "indices that are not negative";
  if (call.text("bad_indices_policy", "") == "IGNORE")
    throw sw::Error("cannot convert the bad_indices_policy 'IGNORE'");
  sw::Value indices = call.indices(index);
  if (const auto known = call.known(index); known && !known->empty() && std::ranges::min(*known) < 0)
    throw sw::Error("it fails in every run: its index " + std::to_string(std::ranges::min(*known)) +
                    " is negative");
  // Where inference follows the indices it must go on doing so, and later facts may spare the check.
  if (indices.contents() || !indices.has_shape() || indices.shape().empty()) {
    call.checks.demand_not_negative(kWhat, indices);
    return indices;
  }
  if (is_never_negative(to, indices)) return indices;
  return to.op("Add", {indices, check(to, kWhat, to.op("GreaterOrEqual", {indices, to.list({0})}))});
}

Values gather(Builder& to, const Call& call) {
  int64_t axis = call.node.op == "Gather" ? 0 : call.axis(2);
  int64_t batches = call.integer("batch_dims", 0);
  const sw::Value indices = places(to, call, 1);
  if (call.operand(0).integers && batches == 0 && axis == 0 && call.rank(0) > 1 && call.rank(1) == 1)
    return {dequantize_rows(to, call.value_of(call.stored(0)), call.operand(0).quantization, indices)};
  if (batches == 0) return {to.op("Gather", {call.input(0), indices}, {{"axis", axis}})};
  // `GatherND` picks on the axis after the batches, so the axes between the two make way for a while.
  if (batches < 0) batches = from_front(batches, call.rank(1));
  axis = from_front(axis, call.rank(0));
  if (axis < batches || batches > call.rank(1)) throw sw::Error("it has too many batch axes");
  Integers order = ascending(0, call.rank(0));
  std::rotate(order.begin() + batches, order.begin() + axis, order.begin() + axis + 1);
  const sw::Value tuples = to.op("Unsqueeze", {indices, to.list({-1})});
  const sw::Value table = call.transposed_input(0, order);
  for (int64_t batch = 0; batch < batches; ++batch)
    call.checks.demand_same_extent("equal batch sizes", {table, batch}, {indices, batch});
  const sw::Value picked = to.op("GatherND", {table, tuples}, {{"batch_dims", batches}});
  order = ascending(0, call.rank(0) - 1 + call.rank(1) - batches);
  std::rotate(order.begin() + batches, order.begin() + call.rank(1),
              order.begin() + call.rank(1) + axis - batches);
  return {to.transpose(picked, order)};
}

Values gather_nd(Builder& to, const Call& call) {
  return {to.op("GatherND", {call.input(0), places(to, call, 1)})};
}

Values scatter_nd(Builder& to, const Call& call) {
  const sw::Value zeros = to.op("Expand", {to.scalar(0, call.element(1)), call.indices(2)});
  return {to.op("ScatterND", {zeros, places(to, call, 0), call.input(1)}, {{"reduction", "add"}})};
}

Values scatter_into(Builder& to, const Call& call) {
  return {to.op("ScatterND", {call.input(0), places(to, call, 1), call.input(2)},
                {{"reduction", std::string(call.target)}})};
}

Values top_k(Builder& to, const Call& call) {
  const Values results = to.ops("TopK", {call.input(0), to.flatten(call.indices(1))}, 2);
  return {results[0], to.cast(results[1], call.result_type(sw::ElementType::int32))};
}

Values where_true(Builder& to, const Call& call) {
  if (call.rank(0) == 0) throw sw::Error("its input must not be a scalar");
  return {to.transpose(to.op("NonZero", {call.input(0)}), {1, 0})};
}

/// The op itself fails on an index that is out of range, but not the divisions that it is written as.
Values unravel_index(Builder& to, const Call& call) {
  const sw::Value indices = call.indices(0);
  const sw::Value dims = call.indices(1);
  const sw::Value result = to.op("shapewright.UnravelIndex", {call.input(0), dims});
  call.checks.demand_not_negative("dimensions that are not negative", dims);
  sw::Value is_inside = to.op("Less", {indices, to.op("ReduceProd", {dims})});
  if (!is_never_negative(to, indices))
    is_inside = to.op("And", {is_inside, to.op("GreaterOrEqual", {indices, to.list({0})})});
  call.checks.demand("indices within the dimensions", is_inside);
  return {result};
}

Values band_part(Builder& to, const Call& call) {
  sw::Value band = call.input(0);
  for (const int64_t upper : {1, 0}) {
    const Integers width = call.constants(upper ? 1 : 2, "the widths of its band");
    if (width.size() != 1) throw sw::Error("the widths of its band must be scalars");
    if (width[0] < 0) continue;
    call.checks.demand_at_least("a band within the matrix", {call.input(0), upper ? -2 : -1}, width[0]);
    const sw::Value offset = to.constant(sw::Tensor::of_integers({}, {upper ? -width[0] : width[0]}));
    band = to.op("Trilu", {band, offset}, {{"upper", upper}});
  }
  return {band};
}

constexpr Conversion kConversions[] = {
    {"StridedSlice", strided_slice, kMoves},
    {"Slice", slice, kMoves},
    {"ReverseV2", reverse, kMoves},
    {"Split", split, kMoves},
    {"SplitV", split_by_sizes, kMoves},
    {"Unpack", unpack, kMoves},
    {"Gather", gather, kOfSizes},
    {"GatherV2", gather, kMoves},
    {"GatherNd", gather_nd, kOfIntegers},
    {"ScatterNd", scatter_nd},
    {"TensorScatterUpdate", scatter_into, kPlain, "none"},
    {"TensorScatterAdd", scatter_into, kPlain, "add"},
    {"TopKV2", top_k},
    {"Where", where_true},
    {"UnravelIndex", unravel_index},
    {"MatrixBandPart", band_part},
};

}  // namespace

std::span<const Conversion> slicing_conversions() { return kConversions; }

}  // namespace shapewright::convert
