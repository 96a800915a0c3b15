// The ops that put elements at computed places: updates, diagonals, segments, and the boxes that are kept.
#include <algorithm>
#include <cfloat>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// `count` is a vector of one.
sw::Value positions(Builder& to, const sw::Value& count) {
  return to.op("Range", {to.scalar(0, int64), to.op("Squeeze", {count}), to.scalar(1, int64)});
}

/// The start is moved as far as it takes for the update to fit.
Values update_slice(Builder& to, const Call& call) {
  const sw::Value data = call.input(0);
  const sw::Value update = call.input(1);
  if (call.rank(0) != call.rank(1)) throw sw::Error("its update must have the rank of its input");
  int64_t indexed = call.rank(0);
  while (indexed > 0 && call.shape(0)[indexed - 1] == call.shape(1)[indexed - 1]) --indexed;
  if (indexed == 0) return {update};
  const sw::Value room = to.op("Sub", {to.op("Shape", {data}), to.op("Shape", {update})});
  const sw::Value starts = to.op("Max", {to.op("Min", {call.indices(2), room}), to.list({0})});
  const sw::Value grid = to.join({to.op("Shape", {update}, {{"end", indexed}}), to.list({1})});
  Values coordinates;
  for (int64_t axis = 0; axis < indexed; ++axis) {
    const sw::Value line =
        to.op("Add", {positions(to, to.extent(update, axis)), to.op("Gather", {starts, to.list({axis})})});
    coordinates.push_back(
        to.op("Expand", {to.op("Unsqueeze", {line, to.list(ascending(1, indexed - axis))}), grid}));
  }
  return {to.op("ScatterND", {data, to.op("Concat", coordinates, {{"axis", -1}}), update})};
}

Values sparse_to_dense(Builder& to, const Call& call) {
  sw::Value places = call.indices(0);
  call.checks.demand_not_negative("indices that are not negative", places);
  if (call.rank(0) < 2) places = to.op("Reshape", {places, to.list({-1, 1})});
  const sw::Value values = to.op("Expand", {call.input(2), to.extent(places, 0)});
  return {to.op("ScatterND", {to.op("Expand", {call.input(3), call.indices(1)}), places, values})};
}

/// Without a matrix to set it in, the rest is 0.
Values set_diagonal(Builder& to, const Call& call) {
  const bool has_matrix = call.has(1);
  sw::Value diagonal = call.input(has_matrix ? 1 : 0);
  const sw::Value columns = to.extent(call.input(0), -1);
  const sw::Value rows = has_matrix ? to.extent(call.input(0), -2) : columns;
  const sw::Value is_on =
      to.op("Equal", {to.op("Unsqueeze", {positions(to, rows), to.list({1})}), positions(to, columns)});
  const sw::Value missing = to.join({to.list({0}), to.op("Sub", {rows, to.extent(diagonal, -1)})});
  return {moved_as(to, diagonal, {int16}, int32, [&](const sw::Value& data) {
    const sw::Value column =
        to.op("Unsqueeze", {to.op("Pad", {data, missing, {}, to.list({-1})}), to.list({-1})});
    return to.op(
        "Where",
        {is_on, column, has_matrix ? to.cast(call.input(0), data.element()) : to.scalar(0, data.element())});
  })};
}

/// What a segment without elements is.
sw::Value neutral(Builder& to, std::string_view reduction, sw::ElementType element) {
  if (element != float32 && element != int32) throw sw::Error("its input must be float32 or int32");
  if (reduction == "max") return to.scalar(element == int32 ? double{INT32_MIN} : -FLT_MAX, element);
  if (reduction == "min") return to.scalar(element == int32 ? double{INT32_MAX} : FLT_MAX, element);
  return to.scalar(reduction == "mul" ? 1 : 0, element);
}

/// Rows with a negative segment go to one more segment in front, which is then cut off.
Values reduce_segments(Builder& to, const Call& call) {
  const sw::Value one = to.list({1});
  const sw::Value segments = to.op(
      "Add", {to.op("Max", {to.op("Unsqueeze", {call.indices(1), to.list({-1})}), to.list({-1})}), one});
  const sw::Value count = call.has(2)
                              ? to.flatten(call.indices(2))
                              : to.op("Max", {to.op("ReduceMax", {to.flatten(segments)}), to.list({0})});
  const sw::Value shape =
      to.join({to.op("Add", {count, one}), to.op("Shape", {call.input(0)}, {{"start", call.rank(1)}})});
  const sw::Value all =
      to.op("ScatterND",
            {to.op("Expand", {neutral(to, call.target, call.element(0)), shape}), segments, call.input(0)},
            {{"reduction", std::string(call.target)}});
  return {to.op("Slice", {all, one, to.list({INT64_MAX}), to.list({0})})};
}

Values reverse_sequence(Builder& to, const Call& call) {
  const int64_t rank = call.rank(0);
  Integers order{from_front(call.integer("seq_dim"), rank), from_front(call.integer("batch_dim", 0), rank)};
  if (order[0] == order[1]) throw sw::Error("its two axes must differ");
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  const sw::Value reversed = to.op("ReverseSequence", {call.transposed_input(0, order), call.indices(1)});
  return {to.transpose(reversed, inverse_order(order))};
}

Values unique(Builder& to, const Call& call) {
  const sw::Value data = is_integer(call.element(0)) ? call.indices(0) : call.input(0);
  const Values found = to.ops("Unique", {data}, 3, {{"sorted", 0}});
  return {to.cast(found[0], call.element(0)), to.cast(found[2], call.result_type(int32))};
}

/// TFLite's: the kept boxes, padded with 0 to the most that may be kept; perhaps their scores; their number.
Values suppress_boxes(Builder& to, const Call& call) {
  const bool has_scores = call.node.op == "ScoredSuppression";
  if (has_scores) {
    const auto sigma = call.input(5).constant();
    if (!sigma || sigma->reals() != std::vector<double>{0})
      throw sw::Error("cannot convert soft suppression");
  }
  const sw::Value most = to.flatten(call.indices(2));
  // LiteRT drops a box whose overlap equals the threshold, and ONNX keeps it.
  const sw::Value overlap =
      to.op("Mul", {to.flatten(call.input(3)), to.scalar(1 - FLT_EPSILON / 2, float32)});
  const sw::Value triples = to.op("NonMaxSuppression", {to.op("Unsqueeze", {call.input(0), to.list({0})}),
                                                        to.op("Unsqueeze", {call.input(1), to.list({0, 1})}),
                                                        most, overlap, to.flatten(call.input(4))});
  const sw::Value kept = to.op("Gather", {triples, to.scalar(2, int64)}, {{"axis", 1}});
  const sw::Value count = to.extent(kept, 0);
  const sw::Value missing = to.join({to.list({0}), to.op("Sub", {most, count})});
  Values results{to.cast(to.op("Pad", {kept, missing}), int32)};
  if (has_scores) results.push_back(to.op("Pad", {to.op("Gather", {call.input(1), kept}), missing}));
  results.push_back(to.narrowed(to.op("Squeeze", {count})));
  return results;
}

constexpr Conversion kConversions[] = {
    {"XlaDynamicUpdateSlice", update_slice, kOfIntegers},
    {"SparseToDense", sparse_to_dense, kOfIntegers},
    {"MatrixDiag", set_diagonal, kOfIntegers},
    {"MatrixSetDiag", set_diagonal, kOfIntegers},
    {"SegmentSum", reduce_segments, kPlain, "add"},
    {"UnsortedSegmentSum", reduce_segments, kPlain, "add"},
    {"UnsortedSegmentProd", reduce_segments, kPlain, "mul"},
    {"UnsortedSegmentMax", reduce_segments, kPlain, "max"},
    {"UnsortedSegmentMin", reduce_segments, kPlain, "min"},
    {"ReverseSequence", reverse_sequence, kOfIntegers},
    {"Unique", unique, kOfIntegers},
    {"PaddedSuppression", suppress_boxes},
    {"ScoredSuppression", suppress_boxes},
};

}  // namespace

std::span<const Conversion> placing_conversions() { return kConversions; }

}  // namespace shapewright::convert
