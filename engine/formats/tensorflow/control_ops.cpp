// Loops, branches, and the ops that are a user's own.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

/// A body reads the values of the graph around it, and gets its own copy of stored data.
Operand captured(const Call& call, size_t index) {
  const Operand& outer = call.operand(index);
  return outer.data ? Operand{{}, outer.data} : Operand{call.input(index)};
}

sw::Value as_condition(Builder& to, const sw::Value& value) {
  if (value.element() != sw::ElementType::boolean) throw sw::Error("its condition must be a bool");
  return value.has_shape() && value.shape().empty() ? value : to.op("Reshape", {value, to.list({})});
}

Values branch(Builder& to, const Call& call) {
  const sw::Value condition = as_condition(to, call.input(0));
  std::vector<Operand> inputs;
  for (size_t index = 1; index < call.operands.size(); ++index) inputs.push_back(captured(call, index));
  Attributes branches;
  for (const SourceBody& body : call.node.bodies) {
    Builder inner = to.subgraph();
    const Values results = call.convert_body(inner, body, inputs);
    for (size_t index = 0; index < results.size(); ++index) {
      if (call.results.at(index)) inner.output(results[index]);
    }
    branches.emplace_back(branches.empty() ? "then_branch" : "else_branch", inner.graph());
  }
  const size_t unread = std::ranges::count(call.results, nullptr);
  Values results = to.ops("If", {condition}, call.results.size() - unread, branches);
  for (size_t index = 0; index < call.results.size(); ++index) {
    if (!call.results[index]) results.emplace(results.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return results;
}

/// An operand that a trip replaces, and what is known of its shape in every trip.
struct Carried {
  /// Gives whether `value` did not fit.
  bool admit(const sw::Value& value) {
    const std::optional<Integers> before = dims;
    const std::optional<Integers> other = fixed_dims(value);
    if (!dims || !other || dims->size() != other->size()) dims.reset();
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if ((*dims)[axis] != (*other)[axis]) (*dims)[axis] = -1;
    }
    return dims != before;
  }

  size_t place;
  sw::Value first;
  std::optional<Integers> dims = fixed_dims(first);
};

/// Nothing if a trip changes a size that the body was built for. That size is then left open.
std::optional<sw::Graph> loop_body(Builder& to, const Call& call, std::vector<Operand> inputs,
                                   std::vector<Carried>& carried) {
  Builder inner = to.subgraph();
  inner.input("trip", sw::ElementType::int64, Integers{});
  inner.input("goes_on", sw::ElementType::boolean, Integers{});
  for (const Carried& each : carried)
    inputs[each.place] = {inner.input("carried", each.first.element(), each.dims)};
  const Values results = call.convert_body(inner, call.node.bodies.at(0), std::move(inputs));
  bool fits = true;
  for (Carried& each : carried) fits = !each.admit(results[each.place + 1]) && fits;
  if (!fits) return std::nullopt;
  inner.output(as_condition(inner, results[0]));
  for (const Carried& each : carried) inner.output(results[each.place + 1]);
  return inner.graph();
}

/// The first input, and the first output of the body, say whether there is another trip.
Values loop(Builder& to, const Call& call) {
  const SourceBody& body = call.node.bodies.at(0);
  if (body.outputs.size() != body.inputs.size() + 1) throw sw::Error("its body does not give what it takes");
  Values operands{{}, as_condition(to, call.input(0))};
  std::vector<Operand> inputs(body.inputs.size());
  std::vector<Carried> carried;
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (body.outputs[place + 1] == body.inputs[place]) {
      inputs[place] = captured(call, place + 1);
    } else {
      carried.push_back({place, operands.emplace_back(call.input(place + 1))});
    }
  }
  std::optional<sw::Graph> graph;
  while (!graph) graph = loop_body(to, call, inputs, carried);
  const Values last = to.ops("Loop", operands, carried.size(), {{"body", *graph}});
  Values results(inputs.size());
  for (size_t index = 0; index < carried.size(); ++index) results[carried[index].place] = last[index];
  for (size_t place = 0; place < std::min(results.size(), call.results.size()); ++place) {
    if (!results[place] && call.results[place]) results[place] = call.input(place + 1);
  }
  return results;
}

void describe_quantization(const std::string& role, std::span<const SourceTensor* const> tensors,
                           Attributes& attributes) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (!tensors[index] || !tensors[index]->quantization) continue;
    const std::string stem = role + std::to_string(index);
    attributes.emplace_back(stem + "_scale", tensors[index]->quantization->scales);
    attributes.emplace_back(stem + "_zero_point", tensors[index]->quantization->zeros);
  }
}

/// An opaque node, with all that its kernel would be told.
Values custom(Builder& to, const Call& call) {
  sw::NodeSpec spec{call.text("custom_code"), {}, {}, {}};
  std::ranges::replace(spec.op, '.', '_');  // a dot would end the domain
  spec.op.insert(0, "tflite.");
  for (size_t index = 0; index < call.operands.size(); ++index)
    spec.inputs.push_back(call.has(index) ? call.input(index) : sw::Value());
  const sw::Tensor& options = *call.node.attribute<sw::Tensor>("custom_options");
  if (!options.bytes.empty()) spec.attributes.emplace_back("custom_options", options);
  describe_quantization("input", call.sources, spec.attributes);
  describe_quantization("output", call.results, spec.attributes);
  for (const SourceTensor* result : call.results) {
    sw::NodeSpec::Output& output = spec.outputs.emplace_back("", result->element);
    if (result->dims) output.shape.emplace(result->dims->begin(), result->dims->end());
  }
  return to.add(std::move(spec));
}

constexpr Conversion kConversions[] = {
    {"Branch", branch, kOfIntegers},
    {"Loop", loop, kOfIntegers},
    {"Custom", custom, kOfIntegers},
};

}  // namespace

std::span<const Conversion> control_conversions() { return kConversions; }

}  // namespace shapewright::convert
