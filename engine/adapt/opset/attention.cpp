// `Attention` and `RotaryEmbedding`, written with the ops of older opsets.
#include <cmath>

#include "engine/adapt/opset/conversion.h"

namespace shapewright {
namespace {

/// An operand as `[batch, count, length, width]`.
struct Heads {
  Heads(Conversion& c, size_t index, const char* count_attribute)
      : are_joined(c.rank(index) == 3),
        count(are_joined ? std::max<int64_t>(c.int_attribute(count_attribute, 1), 1) : c.extent(index, 1)),
        width(c.extent(index, -1) / (are_joined ? count : 1)),
        value(are_joined ? c.transpose(c.reshape(c.input(index), {0, 0, count, width}), {0, 2, 1, 3})
                         : c.input(index)) {}

  bool are_joined;
  int64_t count;
  int64_t width;
  Value* value;
};

Value* joined(Conversion& c, Value* heads, int64_t width) {
  return c.reshape(c.transpose(heads, {0, 2, 1, 3}), {0, 0, width});
}

/// The keys or the values, after their past, with a head for each of the queries'.
Value* attended(Conversion& c, size_t index, int64_t query_heads) {
  const Heads heads(c, index, "kv_num_heads");
  Value* all = c.has_input(index + 3) ? c.concat({c.input(index + 3), heads.value}, 2) : heads.value;
  c.replace_by(all, index);
  if (heads.count == query_heads) return all;
  Integers sources;
  for (int64_t head = 0; head < query_heads; ++head) sources.push_back(head * heads.count / query_heads);
  return c.add("Gather", {all, c.integers(sources)}, {{"axis", int64_t{1}}});
}

/// What is added to the scores, or null.
Value* bias_of(Conversion& c, Value* queries, Value* keys) {
  Value* hidden = c.number(c.element(0), -HUGE_VAL);
  Value* bias = c.number(c.element(0), 0);
  if (c.has_input(3)) {
    const Expr length = c.shape(1)[c.rank(1) - 2] + (c.has_input(4) ? c.shape(4).at(2) : 0);
    // Up to opset 23 no other length runs. Later ones hide the keys that a short mask leaves out.
    if (c.from > 23 && !c.proves(eq(c.shape(3).back(), length)))
      throw Inexpressible{"its mask may be shorter than its keys"};
    bias = c.element(3) == ElementType::boolean ? c.add("Where", {c.input(3), bias, hidden}) : c.input(3);
  }
  if (c.int_attribute("is_causal", 0) == 0) return c.has_input(3) ? bias : nullptr;
  Value* places = c.unsqueeze(c.positions(c.length(queries, 2)), {1});
  if (c.has_input(4)) places = c.add("Add", {places, c.length(c.input(4), 2)});
  return c.add("Where", {c.add("Less", {places, c.positions(c.length(keys, 2))}), hidden, bias});
}

}  // namespace

void decompose_attention(Conversion& c) {
  const ElementType type = c.element(0);
  if (c.has_input(6) || c.int_attribute("left_window_size", -1) != -1 ||
      c.int_attribute("right_window_size", -1) != -1)
    throw Inexpressible{"it is not written with windows or counts of keys"};
  if (!c.has_output(0) || c.element(2) != type)
    throw Inexpressible{"its values are of another type than its queries"};
  const Heads queries(c, 0, "q_num_heads");
  const int64_t value_width = Heads(c, 2, "kv_num_heads").width;
  Value* keys = attended(c, 1, queries.count);
  Value* values = attended(c, 2, queries.count);
  // Each side takes the root of the scale, as in the op's own definition, which keeps float16 in range.
  const double scale = c.attribute("scale", static_cast<float>(1 / std::sqrt(queries.width)));
  const double root = std::sqrt(std::abs(scale));
  std::array<Value*, 4> stages{};
  stages[0] = c.add("MatMul", {c.add("Mul", {queries.value, c.number(type, std::copysign(root, scale))}),
                               c.add("Mul", {c.transpose(keys, {0, 1, 3, 2}), c.number(type, root)})});
  const float cap = c.attribute("softcap", 0.0F);
  stages[1] = cap == 0 ? stages[0]
                       : c.add("Mul", {c.add("Tanh", {c.add("Div", {stages[0], c.number(type, cap)})}),
                                       c.number(type, cap)});
  Value* bias = bias_of(c, queries.value, keys);
  stages[2] = bias ? c.add("Add", {stages[1], bias}) : stages[1];
  const auto precision =
      static_cast<ElementType>(c.int_attribute("softmax_precision", static_cast<int64_t>(type)));
  stages[3] = c.cast(c.add("Softmax", {c.cast(stages[2], precision)}, {{"axis", int64_t{3}}}), type);
  if (c.has_input(3)) {  // a query that sees no key gets no weights
    Value* sees_none = c.add("Equal", {c.reduce("ReduceMax", stages[2], {3}), c.number(type, -HUGE_VAL)});
    stages[3] = c.add("Where", {sees_none, c.number(type, 0), stages[3]});
  }
  c.replace_by(stages.at(c.int_attribute("qk_matmul_output_mode", 0) & 3), 3);
  Value* result = c.add("MatMul", {stages[3], values});
  c.replace_by(queries.are_joined ? joined(c, result, queries.count * value_width) : result);
}

void decompose_rotary_embedding(Conversion& c) {
  const Heads heads(c, 0, "num_heads");
  const int64_t stated = c.int_attribute("rotary_embedding_dim", 0);
  const int64_t pairs = (stated == 0 ? heads.width : stated) / 2;
  const bool is_interleaved = c.int_attribute("interleaved", 0) != 0;
  const auto table = [&](size_t index) {
    return c.unsqueeze(c.has_input(3) ? c.add("Gather", {c.input(index), c.input(3)}) : c.input(index), {1});
  };
  Integers firsts;
  Integers seconds;
  Integers order(2 * pairs);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    order[firsts.emplace_back(is_interleaved ? 2 * pair : pair)] = pair;
    order[seconds.emplace_back(is_interleaved ? 2 * pair + 1 : pairs + pair)] = pairs + pair;
  }
  const auto pick = [&](Value* data, const Integers& places) {
    return c.add("Gather", {data, c.integers(places)}, {{"axis", int64_t{3}}});
  };
  Value* x = pick(heads.value, firsts);
  Value* y = pick(heads.value, seconds);
  Value* cosines = table(1);
  Value* sines = table(2);
  Value* result = pick(c.concat({c.add("Sub", {c.add("Mul", {cosines, x}), c.add("Mul", {sines, y})}),
                                 c.add("Add", {c.add("Mul", {sines, x}), c.add("Mul", {cosines, y})})},
                                3),
                       order);
  if (2 * pairs < heads.width)
    result = c.concat({result, c.slice(heads.value, 3, 2 * pairs, heads.width)}, 3);
  c.replace_by(heads.are_joined ? joined(c, result, heads.count * heads.width) : result);
}

}  // namespace shapewright
