// Element-wise ops, reductions and matrix products.

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

Result like(TosaFunction& to, double value, Result other) {
  return to.splat(value, other->element, other->rank());
}
Result times(TosaFunction& to, Result value, double factor) {
  return factor == 1 ? value : to.pointwise("mul", {value, like(to, factor, value)});
}
Result is_negative(TosaFunction& to, Result value) {
  return to.pointwise("greater", {like(to, 0, value), value}, boolean);
}

Results direct(const Site& site) { return {site.to.pointwise(site.target, site.operands)}; }
Results compare(const Site& site) { return {site.to.pointwise(site.target, site.operands, boolean)}; }
Results compare_swapped(const Site& site) {
  return {site.to.pointwise(site.target, {site.operands[1], site.operands[0]}, boolean)};
}

Results chain(const Site& site) {
  Result result = site.operands[0];
  for (const Result next : std::span(site.operands).subspan(1))
    result = site.to.pointwise(site.target, {result, next});
  return {result};
}

Result quotient(TosaFunction& to, Result a, Result b) {
  if (is_float(a->element)) return to.pointwise("mul", {a, to.pointwise("reciprocal", {b})});
  if (a->element == int64) throw sw::Error("its operands may be past int32, which is all that TOSA divides");
  return to.cast(to.pointwise("int_div", {to.cast(a, int32), to.cast(b, int32)}), a->element);
}

Results divide(const Site& site) { return {quotient(site.to, site.operands[0], site.operands[1])}; }

Results modulo(const Site& site) {
  TosaFunction& to = site.to;
  const Result a = site.operands[0];
  const Result b = site.operands[1];
  if (is_float(a->element)) throw sw::Error("TOSA has no remainder of floats");
  const Result rest = to.pointwise("sub", {a, to.pointwise("mul", {quotient(to, a, b), b})});
  if (site.attribute<int64_t>("fmod", 0) != 0) return {rest};
  const Result differ = to.pointwise("logical_xor", {is_negative(to, rest), is_negative(to, b)});
  const Result is_off = to.pointwise("logical_and", {differ, to.cast(rest, boolean)});
  return {to.pointwise("select", {is_off, to.pointwise("add", {rest, b}), rest})};
}

Results power(const Site& site) {
  if (!is_float(site.operands[0]->element)) throw sw::Error("TOSA has no power of integers");
  return {site.to.pointwise("pow",
                            {site.operands[0], site.to.cast(site.operands[1], site.operands[0]->element)})};
}

Results square_root(const Site& site) {
  return {site.to.pointwise("reciprocal", {site.to.pointwise("rsqrt", site.operands)})};
}

Results reciprocal(const Site& site) {
  const Result x = site.operands[0];
  const bool is_root = x->name == "reciprocal" && x->operands[0]->name == "rsqrt";
  return {is_root ? x->operands[0] : site.to.pointwise("reciprocal", {x})};
}

Results relu(const Site& site) {
  return {site.to.pointwise("maximum", {site.operands[0], like(site.to, 0, site.operands[0])})};
}

Results leaky_relu(const Site& site) {
  const Result x = site.operands[0];
  const Result slope = site.has(1) ? site.operands[1] : like(site.to, site.attribute("alpha", 0.01F), x);
  return {site.to.pointwise("select", {is_negative(site.to, x), site.to.pointwise("mul", {x, slope}), x})};
}

Results clip(const Site& site) {
  Result x = site.operands[0];
  for (const size_t index : {1, 2}) {
    const auto stated = find_attribute<float>(site.node.attributes(), index == 1 ? "min" : "max");
    const Result bound = site.has(index) ? site.operands[index]
                         : stated        ? like(site.to, *stated, x)
                                         : nullptr;
    if (bound) x = site.to.pointwise(index == 1 ? "maximum" : "minimum", {x, bound});
  }
  return {x};
}

/// TOSA rounds a float to the nearest integer, and ONNX toward zero.
Results cast(const Site& site) {
  TosaFunction& to = site.to;
  Result x = site.operands[0];
  const sw::ElementType element = site.node.outputs()[0].element();
  if (is_float(x->element) && !is_float(element) && element != boolean)
    x = to.pointwise("select", {is_negative(to, x), to.pointwise("ceil", {x}), to.pointwise("floor", {x})});
  return {to.cast(x, element)};
}

Result along(TosaFunction& to, const std::string& name, Result x, size_t axis) {
  sw::Shape shape = x->shape;
  shape[axis] = 1;
  return to.add({name, {x}, "axis = " + std::to_string(axis) + " : i32", x->element, shape});
}

Results reduce(const Site& site) {
  TosaFunction& to = site.to;
  Result x = site.operands[0];
  const auto rank = static_cast<int64_t>(x->rank());
  std::vector<int64_t> axes = site.constants(1, "axes");
  if (axes.empty() && site.attribute<int64_t>("noop_with_empty_axes", 0) == 0) axes = ascending(0, rank);
  if (x->element == boolean) throw sw::Error("it reduces bools");
  for (const int64_t stated : rank == 0 ? std::vector<int64_t>{} : axes) {
    const auto axis = static_cast<size_t>((stated + rank) % rank);
    const sw::Dim extent = x->shape[axis];
    x = along(to, site.target, x, axis);
    if (site.node.op() != "ReduceMean") continue;
    if (!is_float(x->element)) throw sw::Error("it is a mean of integers");
    const Result count = extent.constant()
                             ? like(to, static_cast<double>(*extent.constant()), x)
                             : along(to, "reduce_sum", to.broadcast(to.splat(1, float32, 1), {extent}), 0);
    x = quotient(to, x, to.cast(count, x->element));
  }
  return {to.reshape(x, site.output_shape())};
}

Results softmax(const Site& site) {
  TosaFunction& to = site.to;
  const bool flattens = to.facts().graph.opset() < 13;
  const size_t axis = site.axis(flattens ? 1 : -1);
  const auto total = [&](const char* name, Result x) {
    for (size_t next = axis; next < (flattens ? x->rank() : axis + 1); ++next) x = along(to, name, x, next);
    return x;
  };
  const Result shifted = to.pointwise("sub", {site.operands[0], total("reduce_max", site.operands[0])});
  const Result powers = to.pointwise("exp", {shifted});
  if (site.node.op() == "Softmax") return {quotient(to, powers, total("reduce_sum", powers))};
  return {to.pointwise("sub", {shifted, to.pointwise("log", {total("reduce_sum", powers)})})};
}

/// TOSA's has exactly one batch axis, which does not broadcast.
Result product(TosaFunction& to, Result a, Result b, const sw::Shape& result) {
  if (!is_float(a->element)) throw sw::Error("TOSA's matmul takes no " + to_string(a->element));
  const size_t own_axes = (a->rank() > 1 ? 1 : 0) + (b->rank() > 1 ? 1 : 0);
  if (a->rank() == 1) a = to.reshape(a, {1, a->shape[0]});
  if (b->rank() == 1) b = to.reshape(b, {b->shape[0], 1});
  const sw::Dim columns = b->shape.back();
  if (b->rank() == 2 && dynamic_count(a->shape) <= 1) {
    const sw::Dim rows = element_product(std::span(a->shape).first(a->rank() - 1));
    const Results operands{to.reshape(a, {1, rows, a->shape.back()}),
                           to.reshape(b, {1, b->shape[0], columns})};
    return to.reshape(to.add({"matmul", operands, "", a->element, {1, rows, columns}}), result);
  }
  const sw::Shape batch(result.begin(), result.end() - static_cast<ptrdiff_t>(own_axes));
  const auto stack = [&](Result matrices) {
    sw::Shape shape = batch;
    shape.insert(shape.end(), matrices->shape.end() - 2, matrices->shape.end());
    return to.reshape(to.broadcast(matrices, shape),
                      {element_product(batch), shape[batch.size()], shape.back()});
  };
  const Results operands{stack(a), stack(b)};
  const sw::Shape shape{operands[0]->shape[0], operands[0]->shape[1], columns};
  return to.reshape(to.add({"matmul", operands, "", a->element, shape}), result);
}

Results matmul(const Site& site) {
  return {product(site.to, site.operands[0], site.operands[1], site.output_shape())};
}

Results gemm(const Site& site) {
  TosaFunction& to = site.to;
  const auto factor = [&](size_t index, const char* flag) {
    const Result matrix = site.operands[index];
    if (site.attribute<int64_t>(flag, 0) == 0 || matrix->rank() < 2) return matrix;
    Integers order = ascending(0, std::ssize(matrix->shape));
    std::swap(order.back(), order.end()[-2]);
    return to.transpose(matrix, order);
  };
  const Result scaled = times(to, product(to, factor(0, "transA"), factor(1, "transB"), site.output_shape()),
                              site.attribute("alpha", 1.0F));
  if (!site.has(2) || site.attribute("beta", 1.0F) == 0) return {scaled};
  return {to.pointwise("add", {scaled, times(to, site.operands[2], site.attribute("beta", 1.0F))})};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Add", direct, "add"}, {"Sub", direct, "sub"}, {"Mul", direct, "mul"}, {"Div", divide}, {"Mod", modulo},
    {"Pow", power}, {"Sum", chain, "add"}, {"Max", chain, "maximum"}, {"Min", chain, "minimum"},
    {"Neg", direct, "negate"}, {"Abs", direct, "abs"}, {"Floor", direct, "floor"}, {"Ceil", direct, "ceil"},
    {"Exp", direct, "exp"}, {"Log", direct, "log"}, {"Sin", direct, "sin"}, {"Cos", direct, "cos"},
    {"Tanh", direct, "tanh"}, {"Sigmoid", direct, "sigmoid"}, {"Erf", direct, "erf"}, {"Sqrt", square_root},
    {"Reciprocal", reciprocal}, {"Relu", relu}, {"LeakyRelu", leaky_relu}, {"PRelu", leaky_relu},
    {"Clip", clip}, {"Cast", cast}, {"CastLike", cast}, {"Where", direct, "select"},
    {"And", direct, "logical_and"}, {"Or", direct, "logical_or"}, {"Xor", direct, "logical_xor"},
    {"Not", direct, "logical_not"}, {"Equal", compare, "equal"}, {"Greater", compare, "greater"},
    {"GreaterOrEqual", compare, "greater_equal"}, {"Less", compare_swapped, "greater"},
    {"LessOrEqual", compare_swapped, "greater_equal"},

    {"ReduceSum", reduce, "reduce_sum"}, {"ReduceMean", reduce, "reduce_sum"},
    {"ReduceProd", reduce, "reduce_prod"}, {"ReduceMax", reduce, "reduce_max"},
    {"ReduceMin", reduce, "reduce_min"}, {"Softmax", softmax}, {"LogSoftmax", softmax},
    {"MatMul", matmul}, {"Gemm", gemm},
};
// clang-format on

}  // namespace

std::span<const Lowering> arithmetic_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
