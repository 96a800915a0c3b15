// The ops that sum or compare along axes: reductions, normalisations and matrix products.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

sw::Value reduced(Builder& to, const Call& call, std::string_view op, const sw::Value& data) {
  const Attributes keep{{"keepdims", call.flag("keep_dims") ? 1 : 0}};
  std::optional<Integers> axes = call.known(1);
  if (!axes) return to.op(op, {data, to.flatten(call.indices(1))}, {keep[0], {"noop_with_empty_axes", 1}});
  if (axes->empty()) return data;
  // ONNX Runtime does not reduce a negative axis of an empty tensor.
  for (int64_t& axis : *axes) axis = data.has_shape() ? from_front(axis, std::ssize(data.shape())) : axis;
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return to.op(op, {data, to.list(*axes)}, keep);
}

Values reduce(Builder& to, const Call& call) { return {reduced(to, call, call.target, call.input(0))}; }

/// TensorFlow gives NaN if an element is, and ONNX Runtime may pass over it. A sum of magnitudes is NaN just
/// then.
Values extreme(Builder& to, const Call& call) {
  const sw::Value result = reduced(to, call, call.target, call.input(0));
  if (call.node.is_tflite || is_integer(result.element()) || result == call.input(0)) return {result};
  const sw::Value sum = reduced(to, call, "ReduceSum", to.op("Abs", {call.input(0)}));
  return {to.op("Where", {to.op("Equal", {sum, sum}), result, sum})};
}

/// The mean of no floats is NaN in TensorFlow and 0 in ONNX Runtime, so there it is divided by 0.
Values mean(Builder& to, const Call& call) {
  const sw::Value data = call.input(0);
  const sw::Value result = reduced(to, call, "ReduceMean", data);
  const std::optional<Integers> axes = call.known(1);
  const auto has_elements = [&](int64_t axis) {
    return data.has_shape() && to.proves(gt(data.shape()[from_front(axis, call.rank(0))], 0));
  };
  if (is_integer(data.element()) || (axes && std::ranges::all_of(*axes, has_elements))) return {result};
  const sw::Value extents = to.op("Gather", {to.op("Shape", {data}), to.flatten(call.indices(1))});
  const sw::Value has_any = to.op("Sign", {to.op("ReduceMin", {extents}, {{"keepdims", 0}})});
  return {to.op("Div", {result, to.cast(has_any, data.element())})};
}

/// ONNX reduces no bools before opset 20. The greatest of no integers is negative.
Values reduce_bools(Builder& to, const Call& call) {
  const bool all = call.node.op == "All";
  const sw::Value counted =
      to.cast(all ? to.op("Not", {call.input(0)}) : call.input(0), sw::ElementType::int32);
  return {to.op(all ? "LessOrEqual" : "Greater",
                {reduced(to, call, call.target, counted), to.scalar(0, sw::ElementType::int32)})};
}

Values extreme_index(Builder& to, const Call& call) {
  const sw::Value index = to.op(call.node.op, {call.input(0)}, {{"axis", call.axis(1)}, {"keepdims", 0}});
  return {to.cast(index, call.result_type(sw::ElementType::int64))};
}

Values cumulative_sum(Builder& to, const Call& call) {
  return {to.op("CumSum", {call.input(0), call.indices(1)},
                {{"exclusive", call.flag("exclusive") ? 1 : 0}, {"reverse", call.flag("reverse") ? 1 : 0}})};
}

Values softmax(Builder& to, const Call& call) {
  sw::Value logits = call.input(0);
  if (const float beta = call.real("beta", 1); beta != 1)
    logits = to.op("Mul", {logits, to.scalar(beta, logits.element())});
  return {to.op(call.node.op, {logits}, {{"axis", call.integer("axis", -1)}})};
}

Values l2_normalize(Builder& to, const Call& call) {
  constexpr double kLeastNorm = 1e-6;  // as in TFLite's kernel
  const sw::Value norm =
      to.op("ReduceL2", {call.input(0), to.list({from_front(call.integer("axis", -1), call.rank(0))})});
  const sw::Value divisor = to.op("Max", {norm, to.scalar(kLeastNorm, norm.element())});
  return {activated(to, call, to.op("Div", {call.input(0), divisor}))};
}

sw::Value factor(const Call& call, size_t index, bool is_transposed) {
  if (!is_transposed) return call.input(index);
  if (call.rank(index) < 2) throw sw::Error("input " + std::to_string(index) + " is no matrix");
  Integers order = ascending(0, call.rank(index));
  std::reverse(order.end() - 2, order.end());
  return call.transposed_input(index, order);
}

Values matrix_product(Builder& to, const Call& call) {
  if (call.node.op == "BatchMatMulV3" &&
      (call.element(0) != call.element(1) || call.result_type(call.element(0)) != call.element(0)))
    throw sw::Error("cannot convert a product of mixed types");
  // The first version does not broadcast.
  for (int64_t axis = 0;
       call.node.op == "BatchMatMul" && call.input(0).has_shape() && axis < call.rank(0) - 2; ++axis)
    call.checks.demand_same_extent("equal batch sizes", {call.input(0), axis}, {call.input(1), axis});
  return {to.op("MatMul", {factor(call, 0, call.flag("transpose_a") || call.flag("adj_x")),
                           factor(call, 1, call.flag("transpose_b") || call.flag("adj_y"))})};
}

/// The input as rows of the weights' length.
sw::Value rows_of(Builder& to, const Call& call) {
  const sw::Value data = call.value_of(call.stored(0));
  const sw::Dim width = call.shape(1)[1];
  if (data.has_shape() && call.rank(0) == 2 && call.shape(0)[1] == width) return call.input(0);
  const sw::Value target = width.constant() ? to.list({-1, *width.constant()})
                                            : to.join({to.list({-1}), to.extent(call.input(1), 1)});
  return call.value_of(*call.in_place_of(0, {to.op("Reshape", {data, target})}));
}

/// Runtimes have an integer kernel for a `Gemm` that has its bias, and it takes the weights as they lie.
sw::Value quantised_product(Builder& to, const Call& call) {
  const sw::Value data = call.value_of(call.stored(0));
  const bool keeps_axes = call.flag("keep_num_dims");
  if (keeps_axes && call.rank(0) > 0 && call.shape(0).back() != call.shape(1)[1])
    call.checks.demand_same_extent("rows as long as its weights", {data, -1}, {call.input(1), 1});
  Values operands{rows_of(to, call), call.input(1)};
  if (call.has(2)) operands.push_back(call.bias(2, 0, 1));
  sw::Value product = call.stored_result(activated(to, call, to.op("Gemm", operands, {{"transB", 1}})));
  if (!keeps_axes || call.rank(0) == 2) return product;
  const sw::Value target = to.join({to.op("Shape", {data}, {{"end", -1}}), to.extent(product, 1)});
  return to.op("Reshape", {product, target}, {{"allowzero", 1}});
}

/// TFLite's: all axes of the input make rows as long as those of the weights, unless they are to be kept.
Values fully_connected(Builder& to, const Call& call) {
  if (call.flag("weights_format")) throw sw::Error("cannot convert shuffled weights");
  if (call.rank(1) != 2) throw sw::Error("input 1 must have 2 axes");
  if (call.operand(1).integers) return {quantised_product(to, call)};
  const sw::Value rows = call.flag("keep_num_dims") ? call.input(0) : rows_of(to, call);
  sw::Value product = to.op("MatMul", {rows, call.transposed_input(1, {1, 0})});
  if (call.has(2)) product = to.op("Add", {product, call.input(2)});
  return {activated(to, call, product)};
}

/// ONNX Runtime broadcasts an axis that has a letter, and TensorFlow only those of an ellipsis.
Values einsum(Builder& to, const Call& call) {
  const std::string equation = call.text("equation");
  const sw::Value result = to.op("Einsum", call.inputs(), {{"equation", equation}});
  std::map<char, Axis> first_uses;
  std::string_view rest = std::string_view(equation).substr(0, equation.find("->"));
  for (size_t index = 0; index < call.operands.size(); ++index) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), term.size() + 1));
    for (int64_t at = 0; at < std::ssize(term); ++at) {
      if (term[at] == '.') continue;
      const bool is_from_back = term.substr(0, at).find('.') != std::string_view::npos;
      const Axis axis{call.input(index), is_from_back ? at - std::ssize(term) : at};
      const auto [first, is_new] = first_uses.try_emplace(term[at], axis);
      if (!is_new) call.checks.demand_same_extent("one size for each letter", first->second, axis);
    }
  }
  return {result};
}

constexpr Conversion kConversions[] = {
    {"Sum", reduce, kOfSizes, "ReduceSum"},
    {"Prod", reduce, kOfSizes, "ReduceProd"},
    {"Max", extreme, kOfSizes, "ReduceMax"},
    {"Min", extreme, kOfSizes, "ReduceMin"},
    {"Mean", mean},
    {"Any", reduce_bools, kPlain, "ReduceMax"},
    {"All", reduce_bools, kPlain, "ReduceMax"},
    {"ArgMax", extreme_index},
    {"ArgMin", extreme_index},
    {"Cumsum", cumulative_sum},
    {"Softmax", softmax},
    {"LogSoftmax", softmax},
    {"L2Normalization", l2_normalize},
    {"MatMul", matrix_product},
    {"BatchMatMul", matrix_product},
    {"BatchMatMulV2", matrix_product},
    {"BatchMatMulV3", matrix_product},
    {"FullyConnected", fully_connected},
    {"Einsum", einsum},
};

}  // namespace

std::span<const Conversion> reduction_conversions() { return kConversions; }

}  // namespace shapewright::convert
