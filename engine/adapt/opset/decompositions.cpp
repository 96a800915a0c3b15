// Ops that an older opset lacks, written with those that it has.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/adapt/opset/conversion.h"
#include "engine/ops/op.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

/// A number of the type of the node's first input.
Value* like(Conversion& c, double value) { return c.number(c.element(0), value); }

Value* converted(Conversion& c, Value* value, ElementType from, ElementType to) {
  return from == to ? value : c.cast(value, to);
}

/// A comparison with a NaN is false, so only for integers is it the negation of the opposite one.
void or_equal(Conversion& c) {
  const bool is_greater = c.node.op == "GreaterOrEqual";
  const std::vector<Value*> operands{c.input(0), c.input(1)};
  if (is_float(c.element(0)) && c.to >= 11)
    return c.replace_by(
        c.add("Or", {c.add(is_greater ? "Greater" : "Less", operands), c.add("Equal", operands)}));
  Value* fails = c.add(is_greater ? "Less" : "Greater", operands);
  for (Value* operand : is_float(c.element(0)) ? operands : std::vector<Value*>())
    fails = c.add("Or", {fails, c.add("IsNaN", {operand})});
  c.replace_by(c.add("Not", {fails}));
}

void cast_like(Conversion& c) {
  set_attribute(c.node, "to", static_cast<int64_t>(c.element(1)));
  c.node.op = "Cast";
  c.keep_inputs(1);
  follow_versions(c);
}

void trilu(Conversion& c) {
  Value* data = c.input(0);
  Value* rows = c.unsqueeze(c.positions(c.length(data, c.rank(0) - 2)), {1});
  Value* columns = c.positions(c.length(data, c.rank(0) - 1));
  Value* diagonal = c.has_input(1) ? c.reshape(c.input(1), {}) : c.integer(0);
  Value* is_dropped =
      c.add(c.int_attribute("upper", 1) != 0 ? "Less" : "Greater", {c.add("Sub", {columns, rows}), diagonal});
  if (c.element(0) == ElementType::boolean)
    return c.replace_by(c.add("And", {c.add("Not", {is_dropped}), data}));
  c.replace_by(c.add("Where", {is_dropped, like(c, 0), data}));
}

/// Over `axes`, in the type that the node computes its statistics in. Gives the mean and the deviation too.
std::array<Value*, 3> normalized(Conversion& c, Value* data, const Integers& axes, bool centres) {
  const ElementType type = c.element(0) == ElementType::float64
                               ? c.element(0)
                               : static_cast<ElementType>(c.int_attribute("stash_type", 1));
  data = converted(c, data, c.element(0), type);
  Value* mean = centres ? c.reduce("ReduceMean", data, axes) : nullptr;
  if (centres) data = c.add("Sub", {data, mean});
  Value* variance = c.reduce("ReduceMean", c.add("Pow", {data, c.number(type, 2)}), axes);
  Value* deviation = c.add("Sqrt", {c.add("Add", {variance, c.number(type, c.attribute("epsilon", 1e-5F))})});
  return {converted(c, c.add("Div", {data, deviation}), type, c.element(1)), mean, deviation};
}

void layer_normalization(Conversion& c) {
  const int64_t axis = c.int_attribute("axis", -1);
  Integers axes(axis < 0 ? -axis : c.rank(0) - axis);
  std::iota(axes.begin(), axes.end(), axis < 0 && c.to < 11 ? axis + c.rank(0) : axis);
  auto [result, mean, deviation] = normalized(c, c.input(0), axes, c.node.op == "LayerNormalization");
  const auto stash = static_cast<ElementType>(c.int_attribute("stash_type", 1));
  if (c.has_output(1)) c.replace_by(c.cast(mean, stash), 1);
  if (c.has_output(2)) c.replace_by(c.cast(c.add("Reciprocal", {deviation}), stash), 2);
  result = c.add("Mul", {result, c.input(1)});
  c.replace_by(c.has_input(2) ? c.add("Add", {result, c.input(2)}) : result);
}

void group_normalization(Conversion& c) {
  const int64_t groups = c.int_attribute("num_groups", 1);
  Value* result = normalized(c, c.reshape(c.input(0), {0, groups, -1}), {2}, true)[0];
  Integers by_channel(c.rank(0) - 1, 1);
  by_channel.at(0) = -1;
  const auto scaled = [&](Value* data, const Integers& shape) {
    return c.add("Add", {c.add("Mul", {data, c.reshape(c.input(1), shape)}), c.reshape(c.input(2), shape)});
  };
  const auto restored = [&](Value* data) { return c.add("Reshape", {data, c.add("Shape", {c.input(0)})}); };
  c.replace_by(c.from < 21 ? restored(scaled(result, {groups, 1})) : scaled(restored(result), by_channel));
}

Value* gated(Conversion& c, Value* activation) {
  return c.has_input(1) ? c.add("Mul", {activation, c.input(1)}) : activation;
}

void gelu(Conversion& c) {
  Value* x = c.input(0);
  if (c.to >= 20 && c.node.op != "Gelu") return c.replace_by(gated(c, c.add("Gelu", {x}, c.node.attributes)));
  Value* curve = nullptr;
  if (c.word("approximate", "none") == "tanh") {
    Value* cubic = c.add("Add", {x, c.add("Mul", {c.add("Pow", {x, like(c, 3)}), like(c, 0.044715)})});
    curve = c.add("Tanh", {c.add("Mul", {cubic, like(c, std::sqrt(2 / std::numbers::pi))})});
  } else {
    curve = c.add("Erf", {c.add("Div", {x, like(c, std::numbers::sqrt2)})});
  }
  c.replace_by(gated(c, c.add("Mul", {c.add("Mul", {x, c.add("Add", {curve, like(c, 1)})}), like(c, 0.5)})));
}

void swish(Conversion& c) {
  Value* scaled = c.add("Mul", {c.input(0), like(c, c.attribute("alpha", 1.0F))});
  c.replace_by(gated(c, c.add("Mul", {c.input(0), c.add("Sigmoid", {scaled})})));
}

void hard_swish(Conversion& c) {
  c.replace_by(
      c.add("Mul", {c.input(0), c.add("HardSigmoid", {c.input(0)}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}})}));
}

void mish(Conversion& c) {
  c.replace_by(c.add("Mul", {c.input(0), c.add("Tanh", {c.add("Softplus", {c.input(0)})})}));
}

void celu(Conversion& c) {
  if (c.attribute("alpha", 1.0F) <= 0) throw Inexpressible{"its alpha is not positive"};
  Value* alpha = like(c, c.attribute("alpha", 1.0F));
  c.replace_by(c.add("Mul", {c.add("Elu", {c.add("Div", {c.input(0), alpha})}), alpha}));
}

void thresholded_relu(Conversion& c) {
  c.replace_by(c.add("Where", {c.add("Greater", {c.input(0), like(c, c.attribute("alpha", 1.0F))}),
                               c.input(0), like(c, 0)}));
}

void is_infinite(Conversion& c) {
  if (c.element(0) != ElementType::float32) throw Inexpressible{"it is written for float32 alone"};
  const auto bound = [&](const char* flag) {
    return c.int_attribute(flag, 1) != 0 ? std::numeric_limits<float>::max() : HUGE_VAL;
  };
  c.replace_by(c.add("Or", {c.add("Greater", {c.input(0), like(c, bound("detect_positive"))}),
                            c.add("Less", {c.input(0), like(c, -bound("detect_negative"))})}));
}

void remainder(Conversion& c) {
  if (is_float(c.element(0))) throw Inexpressible{"no other ops give the remainder of floats"};
  Value* divisor = c.input(1);
  Value* rest = c.add("Sub", {c.input(0), c.add("Mul", {c.add("Div", {c.input(0), divisor}), divisor})});
  if (c.int_attribute("fmod", 0) != 0) return c.replace_by(rest);
  Value* signs_differ =
      c.add("Less", {c.add("Mul", {c.add("Sign", {rest}), c.add("Sign", {divisor})}), like(c, 0)});
  c.replace_by(c.add("Where", {signs_differ, c.add("Add", {rest, divisor}), rest}));
}

void range(Conversion& c) {
  if (c.element(0) != ElementType::int64) throw Inexpressible{"it is written for int64 alone"};
  const int64_t step = c.constant_integers(2, "its step").at(0);
  Value* span = c.add("Sub", {c.input(1), c.input(0)});
  Value* count =
      c.add("Div", {c.add("Add", {span, c.integer(step > 0 ? step - 1 : step + 1)}), c.integer(step)});
  count = c.add("Where", {c.add("Less", {count, c.integer(0)}), c.integer(0), count});
  c.replace_by(c.add("Add", {c.add("Mul", {c.positions(count), c.integer(step)}), c.input(0)}));
}

void constant_of_shape(Conversion& c) {
  const auto* value = c.node.attribute<std::shared_ptr<const Tensor>>("value");
  Tensor scalar = value ? **value : *c.number(ElementType::float32, 0)->constant;
  scalar.dims.clear();
  c.replace_by(c.add("Expand", {c.constant(std::move(scalar)), c.input(0)}));
}

void global_norm(Conversion& c) {
  Integers axes(std::max<int64_t>(c.rank(0) - 2, 0));
  std::iota(axes.begin(), axes.end(), 2);
  const auto power = static_cast<double>(c.int_attribute("p", 2));
  Value* sum = c.reduce("ReduceSum", c.add("Pow", {c.add("Abs", {c.input(0)}), like(c, power)}), axes);
  c.replace_by(c.add("Pow", {sum, like(c, 1 / power)}));
}

constexpr Decomposition kDecompositions[] = {
    {"Attention", 23, decompose_attention, true},
    {"CastLike", 15, cast_like},
    {"Celu", 12, celu, true},
    {"ConstantOfShape", 9, constant_of_shape},
    {"GeGLU", 29, gelu, true},
    {"Gelu", 20, gelu, true},
    {"GlobalLpPool", 1, global_norm, true},
    {"GreaterOrEqual", 12, or_equal},
    {"GridSample", 16, decompose_grid_sample, true},
    {"GroupNormalization", 21, group_normalization, true},  // onnx's checker refuses that of opset 18
    {"HardSwish", 14, hard_swish, true},
    {"IsInf", 10, is_infinite},
    {"LayerNormalization", 17, layer_normalization, true},
    {"LessOrEqual", 12, or_equal},
    {"Mish", 18, mish, true},
    {"Mod", 10, remainder},
    {"RMSNormalization", 23, layer_normalization, true},
    {"Range", 11, range},
    {"RoiAlign", 10, decompose_roi_align, true},
    {"RotaryEmbedding", 23, decompose_rotary_embedding, true},
    {"SwiGLU", 28, swish, true},
    {"Swish", 24, swish, true},
    {"ThresholdedRelu", 10, thresholded_relu},
    {"Trilu", 14, trilu},
};

Value* integer_extreme(Conversion& c, Value* a, Value* b, bool is_greatest) {
  return c.add("Where", {c.add(is_greatest ? "Less" : "Greater", {a, b}), b, a});
}

/// int32 holds every value of these, and the cast back wraps as their own arithmetic does.
bool widen(Conversion& c, ElementType narrow) {
  constexpr std::array kNarrow{ElementType::boolean, ElementType::int8, ElementType::uint8,
                               ElementType::int16, ElementType::uint16};
  const bool is_plain = has_trait(c.node, Trait::moves_elements) ||
                        (has_trait(c.node, Trait::exact) && narrow != ElementType::boolean);
  if (std::ranges::count(kNarrow, narrow) == 0 || !is_plain || c.node.op == "Cast" ||
      support_of(c.node.op, c.to, Type::tensor(ElementType::int32)) != Support::runtime)
    return false;
  for (size_t index = c.node.op == "Where" ? 1 : 0; index < c.node.inputs.size(); ++index) {
    if (c.has_input(index) && c.element(index) == narrow)
      set_input(c.node, index, c.cast(c.input(index), ElementType::int32));
  }
  for (size_t index = 0; index < c.node.outputs.size(); ++index) {
    if (c.has_output(index) && c.node.outputs[index]->type.element == narrow)
      c.follow_by(index, "Cast", {}, {{"to", static_cast<int64_t>(narrow)}});
  }
  return true;
}

}  // namespace

const Decomposition* decomposition_of(std::string_view op) {
  const Decomposition* found = std::ranges::find(kDecompositions, op, &Decomposition::op);
  return found == std::end(kDecompositions) ? nullptr : found;
}

void write_for_other_type(Conversion& c) {
  const std::string op = c.node.op;
  const ElementType type = c.element(op == "Where" ? 1 : 0);
  if (widen(c, type)) return;
  if (op == "Equal" && is_float(type)) {
    Value* unequal = c.add("Or", {c.add("Less", c.node.inputs), c.add("Greater", c.node.inputs)});
    for (const size_t index : {0, 1}) unequal = c.add("Or", {unequal, c.add("IsNaN", {c.input(index)})});
    return c.replace_by(c.add("Not", {unequal}));
  }
  if (!is_integer(type) || (op != "Max" && op != "Min" && op != "Clip" && op != "Relu")) return;
  Value* result = op == "Relu" ? integer_extreme(c, c.input(0), like(c, 0), true) : c.input(0);
  for (size_t index = 1; index < c.node.inputs.size(); ++index) {
    if (c.has_input(index))
      result = integer_extreme(c, result, c.input(index), op == "Clip" ? index == 1 : op == "Max");
  }
  c.replace_by(result);
}

}  // namespace shapewright
