#include "engine/formats/onnx/side_tables.h"

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/onnx_tensor.h"
#include "engine/formats/onnx/wire.h"

namespace shapewright {
namespace {

using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;

constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";

/// The strings or messages in the fields of that number.
std::vector<std::string_view> members(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  for (FieldReader field(message); field.next();) {
    if (field.number() == number) found.push_back(field.bytes());
  }
  return found;
}

struct Names {
  std::unordered_set<std::string_view> all;
  std::unordered_set<std::string_view> trained;  // some of `all`

  void add(const std::vector<std::string_view>& names, bool are_trained = false) {
    all.insert(names.begin(), names.end());
    if (are_trained) trained.insert(names.begin(), names.end());
  }
};

void add_graph(Names& names, std::string_view graph, int depth);

void add_node(Names& names, std::string_view node, int depth) {
  names.add(members(node, NodeProto::input));
  names.add(members(node, NodeProto::output));
  const bool is_gradient = members(node, NodeProto::op_type) == std::vector<std::string_view>{"Gradient"};
  for (const std::string_view attribute : members(node, NodeProto::attribute)) {
    for (const uint32_t number : {AttributeProto::g, AttributeProto::graphs}) {
      for (const std::string_view graph : members(attribute, number)) add_graph(names, graph, depth + 1);
    }
    if (!is_gradient) continue;
    // It runs the graph again, from other data in the tensors of its lists up to the tensor `y`.
    names.add(members(attribute, AttributeProto::s));
    names.add(members(attribute, AttributeProto::strings), true);
  }
}

void add_graph(Names& names, std::string_view graph, int depth) {
  if (depth > kDeepestNesting) throw Error(nesting_message());
  for (const std::string_view node : members(graph, GraphProto::node)) add_node(names, node, depth);
  for (const uint32_t number : {GraphProto::input, GraphProto::output}) {
    for (const std::string_view value : members(graph, number))
      names.add(members(value, onnx::ValueInfoProto::name));
  }
  for (const std::string_view tensor : members(graph, GraphProto::initializer))
    names.add(members(tensor, onnx::TensorProto::name));
}

Names names_in_training(const Model& model) {
  using onnx::TrainingInfoProto;
  Names names;
  for (const std::string_view step : members(model.unparsed, onnx::ModelProto::training_info)) {
    for (const uint32_t number : {TrainingInfoProto::initialization, TrainingInfoProto::algorithm}) {
      for (const std::string_view graph : members(step, number)) add_graph(names, graph, 0);
    }
    for (const uint32_t number :
         {TrainingInfoProto::initialization_binding, TrainingInfoProto::update_binding}) {
      for (const std::string_view binding : members(step, number)) {
        const auto [initializer, source] = read_entry(binding);
        names.add({initializer}, true);
        names.add({source});
      }
    }
  }
  return names;
}

void add_quantized(Names& names, const Region& region) {
  for (const std::string_view annotation : members(region.unparsed, GraphProto::quantization_annotation)) {
    names.add(members(annotation, onnx::TensorAnnotation::tensor_name));
    for (const std::string_view entry :
         members(annotation, onnx::TensorAnnotation::quant_parameter_tensor_names))
      names.add({read_entry(entry).second});
  }
}

void add_gradient(Names& names, const Node& node) {
  if (node.op != "Gradient" || node.domain != kTrainingDomain) return;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* one = std::get_if<std::string>(&attribute.data)) names.add({*one});
    if (const auto* many = std::get_if<std::vector<std::string>>(&attribute.data))
      names.add({many->begin(), many->end()}, true);
  }
}

/// A sharding names the node's own operands and their axes, so the node stays too, by its outputs.
void add_sharded(Names& names, const Node& node) {
  for (const std::string_view devices : members(node.unparsed, NodeProto::device_configurations)) {
    for (const std::string_view sharding :
         members(devices, onnx::NodeDeviceConfigurationProto::sharding_spec)) {
      names.add(members(sharding, onnx::ShardingSpecProto::tensor_name));
      for (const Value* output : node.outputs) {
        if (output) names.add({output->name});
      }
    }
  }
}

/// Adds what `region` and those in it name to `names`, and pins the values of these regions.
void pin(const Region& region, Names& names) {
  add_quantized(names, region);
  for (const Node* node : region.nodes) {
    add_gradient(names, *node);
    add_sharded(names, *node);
    for (const Region* inner : node->regions()) {
      Names own;
      pin(*inner, own);
      names.all.merge(own.all);
      names.trained.merge(own.trained);
    }
  }
  if (names.all.empty()) return;
  const auto pin_named = [&](const std::vector<Value*>& values) {
    for (Value* value : values) {
      // What this region defines is no longer looked for further out.
      if (!value || names.all.erase(value->name) == 0) continue;
      value->is_pinned = true;
      value->is_trained = names.trained.erase(value->name) > 0;
    }
  };
  pin_named(region.inputs);
  pin_named(region.initializers);
  for (const Node* node : region.nodes) pin_named(node->outputs);
}

}  // namespace

void pin_named_values(const Model& model) try {
  Names names = names_in_training(model);
  pin(*model.graph, names);
  for (const Function& function : model.functions) {
    names = {};
    pin(*function.body, names);
  }
} catch (const WireError&) {  // its place is in a copy of the bytes, and not in the file
  throw Error(
      "the file is damaged in its training_info, a quantization annotation or a device configuration");
}

std::unordered_set<std::string_view> training_names(const Model& model) {
  return names_in_training(model).all;
}

}  // namespace shapewright
