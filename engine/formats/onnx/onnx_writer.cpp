#include <fmt/core.h>

#include "engine/formats/onnx/onnx.h"
#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/onnx_type.h"
#include "engine/formats/written_names.h"

namespace shapewright {
namespace {

using namespace onnx;

/// Before this version, every initializer had to be an input too.
constexpr int64_t kFirstWithPlainInitializers = 4;
constexpr size_t kSmallestApart = size_t{64} << 10;

Annotation annotation_of(const Tensor& tensor) {
  Annotation annotation{TypeKind::tensor, tensor.element, std::vector<AnnotatedDim>(), {}, {}};
  for (const int64_t dim : tensor.dims) annotation.dims->push_back({dim, {}, {}});
  return annotation;
}

/// A stored tensor's annotation may date from when it was computed or fed, and had other sizes.
Annotation true_to(const Tensor& tensor, Annotation annotation) {
  if (annotation.kind != TypeKind::tensor) return annotation;
  annotation.element = tensor.element;
  if (!annotation.dims) return annotation;
  annotation.dims->resize(tensor.dims.size());
  for (size_t axis = 0; AnnotatedDim & dim : *annotation.dims) dim = {tensor.dims[axis++], "", dim.unparsed};
  return annotation;
}

bool is_sparse(const Value& value) { return value.sparse && value.sparse->dense == value.initializer; }

class OnnxWriter {
 public:
  OnnxWriter(const Model& model, DataWriter* external, WeightsApart* apart)
      : model_(model),
        external_(external),
        apart_(apart),
        names_(model),
        declared_(model.value_ids()),
        is_input_(model.value_ids()) {}

  MessageWriter write_model() && {
    out_.integer(ModelProto::ir_version, model_.ir_version);
    out_.fields(model_.unparsed);
    out_.message(ModelProto::graph, [&] { write_graph(*model_.graph); });
    write_opsets(ModelProto::opset_import, model_.opsets);
    for (const auto& [key, value] : model_.metadata)
      write_entry(out_, ModelProto::metadata_props, key, value);
    for (const Function& function : model_.functions) {
      out_.message(ModelProto::functions, [&] { write_function(function); });
    }
    return std::move(out_);
  }

 private:
  void write_opsets(uint32_t number, const std::vector<Opset>& opsets) {
    for (const Opset& opset : opsets) {
      out_.message(number, [&] {
        out_.bytes(OperatorSetId::domain, opset.domain);
        out_.integer(OperatorSetId::version, opset.version);
      });
    }
  }

  void write_graph(const Region& region) {
    for (const Value* input : region.inputs) declared_[input->id] = is_input_[input->id] = true;
    // An old model's main graph lists its initializers as inputs. A nested graph's inputs are fixed.
    const bool is_old = model_.ir_version < kFirstWithPlainInitializers;
    std::vector<const Value*> stored;
    for (const Value* value : region.initializers) {
      if (is_old && region.parent && !declared_[value->id]) {
        write_constant_node(GraphProto::node, *value);
      } else {
        stored.push_back(value);
      }
    }
    for (const Node* node : region.nodes) out_.message(GraphProto::node, [&] { write_node(*node); });
    out_.bytes(GraphProto::name, region.name.empty() ? "graph" : region.name);  // ONNX demands one
    for (const Value* value : stored) write_initializer(*value, &region == model_.graph);
    for (const Value* input : region.inputs) write_value_info(GraphProto::input, *input, input->annotation);
    for (const Value* value : stored) {
      if (!is_old || declared_[value->id]) continue;
      write_value_info(GraphProto::input, *value, annotation_of(*value->initializer));
      declared_[value->id] = true;
    }
    for (const Value* output : region.outputs()) {
      write_annotation(GraphProto::output, *output);
      if (output->region == &region) declared_[output->id] = true;
    }
    write_annotations(GraphProto::value_info, region);
    out_.fields(region.unparsed);
  }

  void write_function(const Function& function) {
    const Region& body = *function.body;
    out_.bytes(FunctionProto::name, function.name);
    for (const Value* input : body.inputs) out_.bytes(FunctionProto::input, names_(input));
    for (const Value* output : body.outputs()) out_.bytes(FunctionProto::output, names_(output));
    for (const std::string& parameter : function.parameters) out_.bytes(FunctionProto::attribute, parameter);
    for (const Value* value : body.initializers) write_constant_node(FunctionProto::node, *value);
    for (const Node* node : body.nodes) out_.message(FunctionProto::node, [&] { write_node(*node); });
    write_opsets(FunctionProto::opset_import, function.opsets);
    out_.bytes(FunctionProto::domain, function.domain);
    for (const Attribute& entry : function.defaults) write_attribute(FunctionProto::attribute_proto, entry);
    write_annotations(FunctionProto::value_info, body);
    out_.bytes_unless_empty(FunctionProto::overload, function.overload);
    out_.fields(function.unparsed);
  }

  void write_initializer(const Value& value, bool is_of_main_graph) {
    if (is_sparse(value)) {
      out_.message(GraphProto::sparse_initializer,
                   [&] { write_sparse_tensor(out_, *value.sparse, names_(&value)); });
      return;
    }
    const auto write = [&](const Tensor& tensor) {
      out_.message(GraphProto::initializer, [&] { write_tensor(out_, tensor, names_(&value), external_); });
    };
    const size_t place = is_of_main_graph ? initializers_++ : 0;
    const Tensor& whole = *value.initializer;
    if (!apart_ || !is_of_main_graph || whole.bytes.size() < kSmallestApart) return write(whole);
    apart_->emplace(place, MappedFile{as_chars(whole.bytes), whole.owner ? whole.owner : value.initializer});
    Tensor bare = whole;
    bare.bytes = {};
    bare.external = false;
    write(bare);
  }

  /// For an initializer of a region that can have none in ONNX.
  void write_constant_node(uint32_t number, const Value& value) {
    out_.message(number, [&] {
      out_.bytes(NodeProto::output, names_(&value));
      out_.bytes(NodeProto::op_type, "Constant");
      write_attribute(NodeProto::attribute, {"value", value.initializer});
    });
  }

  /// Writes those that the region's lists of inputs and outputs do not carry.
  void write_annotations(uint32_t number, const Region& region) {
    const auto write = [&](const std::vector<Value*>& values) {
      for (const Value* value : values) {
        if (!value || declared_[value->id] || (is_blank(value->annotation) && value->unparsed.empty()))
          continue;
        write_annotation(number, *value);
      }
    };
    write(region.inputs);
    write(region.initializers);
    for (const Node* node : region.nodes) write(node->outputs);
  }

  void write_annotation(uint32_t number, const Value& value) {
    // The data of an input is only its default.
    if (!value.initializer || is_input_[value.id]) return write_value_info(number, value, value.annotation);
    write_value_info(number, value, true_to(*value.initializer, value.annotation));
  }

  void write_value_info(uint32_t number, const Value& value, const Annotation& annotation) {
    out_.message(number, [&] {
      out_.bytes(ValueInfoProto::name, names_(&value));
      if (!is_blank(annotation)) out_.message(ValueInfoProto::type, [&] { write_type(out_, annotation); });
      out_.fields(value.unparsed);
    });
  }

  void write_node(const Node& node) {
    for (const Value* input : node.inputs) out_.bytes(NodeProto::input, names_(input));
    for (const Value* output : node.outputs) out_.bytes(NodeProto::output, names_(output));
    out_.bytes_unless_empty(NodeProto::name, names_(node));
    out_.bytes(NodeProto::op_type, node.op);
    for (const Attribute& attribute : node.attributes) {
      if (std::holds_alternative<std::vector<Expr>>(attribute.data)) {
        throw Error(fmt::format("{}: attribute '{}' holds expressions, which ONNX cannot store",
                                describe(node), printable(attribute.name)));
      }
      write_attribute(NodeProto::attribute, attribute);
    }
    out_.bytes_unless_empty(NodeProto::domain, node.domain);
    out_.bytes_unless_empty(NodeProto::overload, node.overload);
    out_.fields(node.unparsed);
  }

  void write_attribute(uint32_t number, const Attribute& attribute) {
    out_.message(number, [&] {
      out_.bytes(AttributeProto::name, attribute.name);
      const int32_t kind = write_data(attribute);
      if (kind != AttributeType::undefined) out_.integer(AttributeProto::type, kind);
      out_.bytes_unless_empty(AttributeProto::ref_attr_name, attribute.reference);
      out_.fields(attribute.unparsed);
    });
  }

  /// Returns the attribute's kind.
  int32_t write_data(const Attribute& attribute) {
    const Attribute::Data* data = &attribute.data;
    if (const auto* integer = std::get_if<int64_t>(data)) {
      out_.integer(AttributeProto::i, *integer);
      return AttributeType::integer;
    }
    if (const auto* real = std::get_if<float>(data)) {
      out_.real(AttributeProto::f, *real);
      return AttributeType::real;
    }
    if (const auto* text = std::get_if<std::string>(data)) {
      out_.bytes(AttributeProto::s, *text);
      return AttributeType::string;
    }
    if (const auto* tensor = std::get_if<std::shared_ptr<const Tensor>>(data)) {
      if (attribute.sparse && attribute.sparse->dense == *tensor) {
        out_.message(AttributeProto::sparse_tensor,
                     [&] { write_sparse_tensor(out_, *attribute.sparse, ""); });
        return AttributeType::sparse_tensor;
      }
      out_.message(AttributeProto::t, [&] { write_tensor(out_, **tensor, "", external_); });
      return AttributeType::tensor;
    }
    if (const auto* region = std::get_if<Region*>(data)) {
      out_.message(AttributeProto::g, [&] { write_graph(**region); });
      return AttributeType::graph;
    }
    if (const auto* type = std::get_if<Annotation>(data)) {
      out_.message(AttributeProto::tp, [&] { write_type(out_, *type); });
      return AttributeType::type;
    }
    return write_list(attribute);
  }

  int32_t write_list(const Attribute& attribute) {
    const Attribute::Data* data = &attribute.data;
    if (const auto* integers = std::get_if<std::vector<int64_t>>(data)) {
      for (const int64_t integer : *integers) out_.integer(AttributeProto::ints, integer);
      return AttributeType::integers;
    }
    if (const auto* reals = std::get_if<std::vector<float>>(data)) {
      for (const float real : *reals) out_.real(AttributeProto::floats, real);
      return AttributeType::reals;
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(data)) {
      for (const std::string& text : *texts) out_.bytes(AttributeProto::strings, text);
      return AttributeType::strings;
    }
    if (const auto* regions = std::get_if<std::vector<Region*>>(data)) {
      for (const Region* region : *regions)
        out_.message(AttributeProto::graphs, [&] { write_graph(*region); });
      return AttributeType::graphs;
    }
    return attribute.stated_kind;
  }

  const Model& model_;
  DataWriter* external_;
  WeightsApart* apart_;
  size_t initializers_ = 0;  // the dense ones of the main graph that have been written
  WrittenNames names_;
  std::vector<bool> declared_;  // by value id: whether its graph lists it as an input or an output
  std::vector<bool> is_input_;  // likewise
  MessageWriter out_;
};

}  // namespace

MessageWriter write_onnx(const Model& model, DataWriter* external, WeightsApart* apart) {
  return OnnxWriter(model, external, apart).write_model();
}

}  // namespace shapewright
