#include "engine/formats/onnx/side_tables.h"

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/onnx_tensor.h"
#include "engine/formats/onnx/wire.h"

namespace shapewright {
namespace {

using namespace onnx;

constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";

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
  names.add(fields_of(node, NodeProto::input));
  names.add(fields_of(node, NodeProto::output));
  const bool is_gradient = fields_of(node, NodeProto::op_type) == std::vector<std::string_view>{"Gradient"};
  for (const std::string_view attribute : fields_of(node, NodeProto::attribute)) {
    for (const uint32_t number : {AttributeProto::g, AttributeProto::graphs}) {
      for (const std::string_view graph : fields_of(attribute, number)) add_graph(names, graph, depth + 1);
    }
    if (!is_gradient) continue;
    // It runs the graph again, from other data in the tensors of its lists up to the tensor `y`.
    names.add(fields_of(attribute, AttributeProto::s));
    names.add(fields_of(attribute, AttributeProto::strings), true);
  }
}

void add_graph(Names& names, std::string_view graph, int depth) {
  if (depth > kDeepestNesting) throw Error(nesting_message());
  for (const std::string_view node : fields_of(graph, GraphProto::node)) add_node(names, node, depth);
  for (const uint32_t number : {GraphProto::input, GraphProto::output}) {
    for (const std::string_view value : fields_of(graph, number))
      names.add(fields_of(value, ValueInfoProto::name));
  }
  for (const std::string_view tensor : fields_of(graph, GraphProto::initializer))
    names.add(fields_of(tensor, TensorProto::name));
}

Names names_in_training(const Model& model) {
  Names names;
  for (const std::string_view step : fields_of(model.unparsed, ModelProto::training_info)) {
    for (const uint32_t number : {TrainingInfoProto::initialization, TrainingInfoProto::algorithm}) {
      for (const std::string_view graph : fields_of(step, number)) add_graph(names, graph, 0);
    }
    for (const uint32_t number :
         {TrainingInfoProto::initialization_binding, TrainingInfoProto::update_binding}) {
      for (const std::string_view binding : fields_of(step, number)) {
        const auto [initializer, source] = read_entry(binding);
        names.add({initializer}, true);
        names.add({source});
      }
    }
  }
  return names;
}

void add_quantized(Names& names, const Region& region) {
  for (const std::string_view annotation : fields_of(region.unparsed, GraphProto::quantization_annotation)) {
    names.add(fields_of(annotation, TensorAnnotation::tensor_name));
    for (const std::string_view entry : fields_of(annotation, TensorAnnotation::quant_parameter_tensor_names))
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
  for (const std::string_view devices : fields_of(node.unparsed, NodeProto::device_configurations)) {
    for (const std::string_view sharding : fields_of(devices, NodeDeviceConfigurationProto::sharding_spec)) {
      names.add(fields_of(sharding, ShardingSpecProto::tensor_name));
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
