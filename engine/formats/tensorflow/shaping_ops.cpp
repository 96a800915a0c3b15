// The ops that read a shape, make a tensor of one, or lay elements out anew.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

sw::Value as_size(Builder& to, const Call& call, const sw::Value& size) {
  const sw::ElementType element = call.result_type(sw::ElementType::int32);
  return element == sw::ElementType::int32 ? to.narrowed(size) : to.cast(size, element);
}

Values measure(Builder& to, const Call& call) {
  Values sizes;
  for (const sw::Value& input : call.inputs()) {
    const sw::Value wide = to.wide_form(input);
    sizes.push_back(as_size(to, call, to.op(call.target, {wide ? wide : input})));
  }
  return sizes;
}

Values rank(Builder& to, const Call& call) {
  return {as_size(to, call, to.op("Size", {to.op("Shape", {call.input(0)})}))};
}

sw::Value reshaped(Builder& to, const sw::Value& data, const sw::Value& target) {
  const auto known = known_integers(target);
  if (known && std::ranges::count(*known, 0) == 0) return to.op("Reshape", {data, target});
  return to.op("Reshape", {data, target}, {{"allowzero", 1}});
}

Values reshape(Builder& to, const Call& call) {
  // As in TFLite's kernel, the options count only where the operand is no vector.
  const bool is_in_options = call.has_attribute("new_shape") && (!call.has(1) || call.rank(1) != 1);
  return {reshaped(to, call.input(0),
                   is_in_options ? to.list(call.integers("new_shape")) : to.flatten(call.indices(1)))};
}

Values squeeze(Builder& to, const Call& call) {
  const Integers axes = call.integers("squeeze_dims", Integers{});
  return {axes.empty() ? to.op("Squeeze", {call.input(0)})
                       : to.op("Squeeze", {call.input(0), to.list(axes)})};
}

Values expand_dims(Builder& to, const Call& call) {
  return {to.op("Unsqueeze", {call.input(0), to.flatten(call.indices(1))})};
}

Values transpose(Builder& /*to*/, const Call& call) {
  Integers order = call.constants(1, "its permutation");
  for (int64_t& axis : order) axis = from_front(axis, std::ssize(order));
  return {call.transposed_input(0, order)};
}

Values pack(Builder& to, const Call& call) {
  const int64_t axis = call.integer("axis", 0);
  Values parts = call.inputs();
  for (sw::Value& part : parts) part = to.op("Unsqueeze", {part, to.list({axis})});
  return {parts.size() == 1 ? parts[0] : to.op("Concat", parts, {{"axis", axis}})};
}

/// The axis is the first input of `Concat`, the last of `ConcatV2`, and an option in TFLite.
Values concatenate(Builder& to, const Call& call) {
  const size_t count = call.operands.size();
  const size_t axis_input = call.has_attribute("axis") ? count : call.node.op == "Concat" ? 0 : count - 1;
  const int64_t axis = call.axis(axis_input);
  Values parts;
  for (size_t index = 0; index < count; ++index) {
    if (index != axis_input) parts.push_back(call.input(index));
  }
  return {activated(to, call, to.op("Concat", parts, {{"axis", axis}}))};
}

Values tile(Builder& to, const Call& call) { return {to.op("Tile", {call.input(0), call.indices(1)})}; }

/// `Expand` would broadcast the target too.
Values broadcast_to(Builder& to, const Call& call) {
  const sw::Value target = call.indices(1);
  const sw::Value result = to.op("Expand", {call.input(0), target});
  if (!result.has_shape() || result.shape() != target.contents())
    call.checks.demand_equal("an input that fits the target", to.op("Shape", {result}), target);
  return {result};
}

Values fill(Builder& to, const Call& call) { return {to.op("Expand", {call.input(1), call.indices(0)})}; }

/// Where the step leads away from the limit, TensorFlow fails and ONNX gives nothing.
Values range(Builder& to, const Call& call) {
  constexpr std::string_view kWhat = "a step toward the limit";
  const sw::Value start = call.input(0);
  const sw::Value limit = call.input(1);
  const sw::Value result = to.op("Range", call.inputs());
  if (const auto step = call.known(2); step && step->size() == 1) {
    call.checks.demand_at_most(kWhat, step->front() > 0 ? start : limit, step->front() > 0 ? limit : start);
  } else {
    const sw::Value ascends = to.op("Greater", {call.input(2), to.scalar(0, start.element())});
    const sw::Value agree = to.op("Equal", {to.op("Less", {start, limit}), ascends});
    call.checks.demand(kWhat, to.op("Or", {agree, to.op("Equal", {start, limit})}));
  }
  return {result};
}

Values fill_like(Builder& to, const Call& call) {
  const sw::Value value = to.scalar(call.node.op == "OnesLike" ? 1 : 0, call.element(0));
  return {to.op("Expand", {value, to.op("Shape", {call.input(0)})})};
}

Values broadcast_shapes(Builder& to, const Call& call) {
  Values shapes = call.inputs();
  const auto length = [&](size_t index) {
    const auto count = call.rank(index) == 1 ? call.shape(index)[0].constant() : std::nullopt;
    if (!count) throw sw::Error("the lengths of its shapes must be constant");
    return *count;
  };
  const sw::Value one = to.scalar(1, call.element(0));
  const int64_t missing = length(0) - length(1);
  sw::Value& shorter = shapes[missing < 0 ? 0 : 1];
  if (missing != 0) shorter = to.join({to.op("Expand", {one, to.list({std::abs(missing)})}), shorter});
  const sw::Value result = to.op("Where", {to.op("Equal", {shapes[0], one}), shapes[1], shapes[0]});
  call.checks.demand("shapes that broadcast",
                     to.op("Or", {to.op("Equal", {shapes[1], one}), to.op("Equal", {shapes[1], result})}));
  return {result};
}

/// ONNX's `OneHot` counts a negative index from the back, where TensorFlow's sets nothing.
Values one_hot(Builder& to, const Call& call) {
  const int64_t stated = call.integer("axis", -1);
  const int64_t later = stated == -1 ? 0 : call.rank(0) - from_front(stated, call.rank(0) + 1);
  const sw::Value zero = to.scalar(0, sw::ElementType::int64);
  const sw::Value depth = call.indices(1);
  call.checks.demand_not_negative("a depth that is not negative", depth);
  sw::Value classes = to.op("Range", {zero, depth, to.scalar(1, sw::ElementType::int64)});
  if (later > 0) classes = to.op("Unsqueeze", {classes, to.list(ascending(1, later))});
  const sw::Value is_hot =
      to.op("Equal", {to.op("Unsqueeze", {call.indices(0), to.list({stated})}), classes});
  return {to.op("Where", {is_hot, call.input(2), call.input(3)})};
}

/// TensorFlow has a row for each axis, and ONNX all the fronts and then all the backs.
sw::Value pad_amounts(Builder& to, const Call& call, size_t index) {
  const auto rows = call.known(index);
  if (!rows) {
    const sw::Value computed = call.indices(index);
    call.checks.demand_not_negative("paddings that are not negative", computed);
    return to.flatten(to.transpose(computed, {1, 0}));
  }
  if (std::ranges::any_of(*rows, [](int64_t amount) { return amount < 0; }))
    throw sw::Error("it pads by a negative amount");
  Integers amounts;
  for (const size_t side : {0, 1}) {
    for (size_t at = side; at < rows->size(); at += 2) amounts.push_back((*rows)[at]);
  }
  return to.list(amounts);
}

/// Without a filler it pads with what stands for 0.
sw::Value padded_by(Builder& to, const Call& call, const sw::Value& amounts, sw::Value filler,
                    const sw::Value& axes = {}, const Attributes& attributes = {}) {
  using enum sw::ElementType;
  return moved_as(to, call.input(0), {int16, uint16}, int32, [&](const sw::Value& data) {
    const SourceTensor* result = call.results.empty() ? nullptr : call.results[0];
    if (!filler && attributes.empty() && result && result->quantization && is_integer(data.element()))
      filler = to.scalar(static_cast<double>(result->quantization->zeros[0]), data.element());
    Values operands{data, amounts, filler ? to.cast(filler, data.element()) : filler, axes};
    while (!operands.back()) operands.pop_back();
    return to.op("Pad", operands, attributes);
  });
}

Values pad(Builder& to, const Call& call) {
  return {padded_by(to, call, pad_amounts(to, call, 1), call.has(2) ? call.input(2) : sw::Value())};
}

Values mirror_pad(Builder& to, const Call& call) {
  const std::string mode = call.text("mode");
  if (mode == "REFLECT")
    return {padded_by(to, call, pad_amounts(to, call, 1), {}, {}, {{"mode", "reflect"}})};
  if (mode != "SYMMETRIC") throw sw::Error("mode " + in_quotes(mode) + " is not known");
  const Integers rows = call.constants(1, "its symmetric padding");
  sw::Value padded = call.input(0);
  for (int64_t axis = 0; 2 * axis + 1 < std::ssize(rows); ++axis) {
    const int64_t front = rows[2 * axis];
    const int64_t back = rows[2 * axis + 1];
    if (front < 0 || back < 0) throw sw::Error("it pads by a negative amount");
    call.checks.demand_at_least("paddings within the axis", {padded, axis}, std::max(front, back));
    const auto descent = [&](int64_t start, int64_t end) {
      return to.op("Slice", {padded, to.list({start}), to.list({end}), to.list({axis}), to.list({-1})});
    };
    Values parts{padded};
    if (front > 0) parts.insert(parts.begin(), descent(front - 1, INT64_MIN));
    if (back > 0) parts.push_back(descent(-1, -1 - back));
    if (parts.size() > 1) padded = to.op("Concat", parts, {{"axis", axis}});
  }
  return {padded};
}

/// The shapes and axes between which `SpaceToBatchND` and `BatchToSpaceND` go.
struct Blocks {
  Blocks(Builder& to, const Call& call) : sizes(call.constants(1, "its block shape")) {
    const int64_t count = std::ssize(sizes);
    if (count == 0 || count >= call.rank(0) || std::ranges::min(sizes) < 1)
      throw sw::Error("its block shape does not fit its input");
    area = to.op("ReduceProd", {to.list(sizes)});
    rest = to.op("Shape", {call.input(0)}, {{"start", count + 1}});
    // From [batch, rows, block, columns, block, ...] to [block, block, batch, rows, columns, ...].
    for (int64_t axis = 0; axis < count; ++axis) order.push_back(2 * axis + 2);
    order.push_back(0);
    for (int64_t axis = 0; axis < count; ++axis) order.push_back(2 * axis + 1);
    for (const int64_t axis : ascending(2 * count + 1, call.rank(0) - count - 1)) order.push_back(axis);
    axes = to.list(ascending(1, count));
  }
  sw::Value extents(Builder& to, const sw::Value& tensor) const {
    return to.op("Shape", {tensor}, {{"start", 1}, {"end", std::ssize(sizes) + 1}});
  }

  Integers sizes;
  Integers order;
  sw::Value area;
  sw::Value rest;
  sw::Value axes;
};

Values space_to_batch(Builder& to, const Call& call) {
  const Blocks blocks(to, call);
  const sw::Value padded = padded_by(to, call, pad_amounts(to, call, 2), {}, blocks.axes);
  const sw::Value batch = to.extent(padded, 0);
  const sw::Value coarse = to.op("Div", {blocks.extents(to, padded), to.list(blocks.sizes)});
  Values split{batch};
  for (int64_t axis = 0; axis < std::ssize(blocks.sizes); ++axis) {
    split.push_back(to.op("Gather", {coarse, to.list({axis})}));
    split.push_back(to.list({blocks.sizes[axis]}));
  }
  split.push_back(blocks.rest);
  const sw::Value moved = to.transpose(reshaped(to, padded, to.join(split)), blocks.order);
  return {reshaped(to, moved, to.join({to.op("Mul", {batch, blocks.area}), coarse, blocks.rest}))};
}

Values batch_to_space(Builder& to, const Call& call) {
  const Blocks blocks(to, call);
  const sw::Value batch = to.op("Div", {to.extent(call.input(0), 0), blocks.area});
  const sw::Value coarse = blocks.extents(to, call.input(0));
  const sw::Value sizes = to.list(blocks.sizes);
  const sw::Value moved = to.transpose(
      reshaped(to, call.input(0), to.join({sizes, batch, coarse, blocks.rest})), inverse_order(blocks.order));
  const sw::Value fine = to.op("Mul", {coarse, sizes});
  const sw::Value whole = reshaped(to, moved, to.join({batch, fine, blocks.rest}));
  const sw::Value crops = call.indices(2);
  const auto side = [&](double column) {
    return to.op("Gather", {crops, to.scalar(column, sw::ElementType::int64)}, {{"axis", 1}});
  };
  const sw::Value starts = side(0);
  const sw::Value ends = to.op("Sub", {fine, side(1)});
  call.checks.demand_not_negative("crops that are not negative", crops);
  call.checks.demand_at_most("crops within the axis", starts, ends);
  return {to.op("Slice", {whole, starts, ends, blocks.axes})};
}

constexpr Conversion kConversions[] = {
    {"Shape", measure, kOfIntegers, "Shape"},
    {"ShapeN", measure, kPlain, "Shape"},
    {"Size", measure, kOfIntegers, "Size"},
    {"Rank", rank, kOfIntegers},
    {"Reshape", reshape, kMoves},
    {"Squeeze", squeeze, kMoves},
    {"ExpandDims", expand_dims, kMoves},
    {"Transpose", transpose, kMoves},
    {"Pack", pack, kMoves},
    {"Concat", concatenate, kOfSizes},
    {"ConcatV2", concatenate, kMoves},
    {"Tile", tile, kOfIntegers},
    {"BroadcastTo", broadcast_to, kOfIntegers},
    {"BroadcastArgs", broadcast_shapes, kOfSizes},
    {"Fill", fill, kOfIntegers},
    {"ZerosLike", fill_like, kOfSizes},
    {"OnesLike", fill_like, kOfSizes},
    {"Range", range, kOfSizes},
    {"OneHot", one_hot},
    {"Pad", pad, kMoves},
    {"PadV2", pad, kMoves},
    {"MirrorPad", mirror_pad, kOfIntegers},
    {"SpaceToBatchND", space_to_batch, kOfIntegers},
    {"BatchToSpaceND", batch_to_space, kOfIntegers},
};

}  // namespace

std::span<const Conversion> shaping_conversions() { return kConversions; }

}  // namespace shapewright::convert
