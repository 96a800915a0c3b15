#include <fmt/core.h>

#include <cstring>

#include "engine/formats/binder.h"
#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/onnx.h"
#include "engine/formats/onnx/onnx_schema.h"
#include "engine/formats/onnx/onnx_type.h"
#include "engine/formats/onnx/side_tables.h"

namespace shapewright {
namespace {

using namespace onnx;

/// Runs `read`, and says what was being read in any error but one in the encoding, which has its own place.
template <class Read, class Describe>
void in_context(const Read& read, const Describe& context) {
  try {
    read();
  } catch (const WireError&) {
    throw;
  } catch (const Error& error) {
    throw Error(context() + ": " + error.what());
  }
}

/// Calls `visit` on each field of that number.
template <class Visit>
void for_each_field(const std::vector<FieldReader>& fields, uint32_t number, const Visit& visit) {
  for (const FieldReader& field : fields) {
    if (field.number() == number) visit(field);
  }
}

Declaration read_value_info(std::string_view message) {
  Declaration declaration;
  for (FieldReader field(message); field.next();) {
    switch (field.number()) {
      case ValueInfoProto::name: declaration.name = field.bytes(); break;
      case ValueInfoProto::type: read_type(field.bytes(), declaration.annotation); break;
      default: declaration.unparsed += field.whole();
    }
  }
  return declaration;
}

void read_opset(std::string_view message, std::vector<Opset>& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for (FieldReader field(message); field.next();) {
    if (field.number() == OperatorSetId::domain) domain = field.bytes();
    if (field.number() == OperatorSetId::version) version = field.integer();
  }
  import_opset(opsets, domain, version);
}

/// The kind of attribute whose data lies in this field.
int32_t kind_of_field(uint32_t number) {
  switch (number) {
    case AttributeProto::f: return AttributeType::real;
    case AttributeProto::i: return AttributeType::integer;
    case AttributeProto::s: return AttributeType::string;
    case AttributeProto::t: return AttributeType::tensor;
    case AttributeProto::g: return AttributeType::graph;
    case AttributeProto::floats: return AttributeType::reals;
    case AttributeProto::ints: return AttributeType::integers;
    case AttributeProto::strings: return AttributeType::strings;
    case AttributeProto::tensors: return AttributeType::tensors;
    case AttributeProto::graphs: return AttributeType::graphs;
    case AttributeProto::tp: return AttributeType::type;
    case AttributeProto::sparse_tensor: return AttributeType::sparse_tensor;
    default: return AttributeType::undefined;
  }
}

/// The data of an attribute that has no field for it. Some writers leave out a zero.
Attribute::Data default_data(int32_t kind) {
  switch (kind) {
    case AttributeType::real: return 0.0F;
    case AttributeType::integer: return int64_t{0};
    case AttributeType::string: return std::string();
    case AttributeType::reals: return std::vector<float>();
    case AttributeType::integers: return std::vector<int64_t>();
    case AttributeType::strings: return std::vector<std::string>();
    case AttributeType::graphs: return std::vector<Region*>();
    default: return {};
  }
}

void append_floats(std::vector<float>& values, std::string_view bytes) {
  const size_t known = values.size();
  values.resize(known + bytes.size() / sizeof(float));
  if (!bytes.empty()) std::memcpy(&values[known], bytes.data(), bytes.size());
}

class OnnxReader {
 public:
  OnnxReader(Model& model, TensorSource& source) : model_(model), source_(source), binder_(model) {}

  void read_model() {
    std::vector<FieldReader> later;
    bool has_graph = false;
    for (FieldReader field(source_.model_file.bytes); field.next();) {
      switch (field.number()) {
        case ModelProto::ir_version: model_.ir_version = field.integer(); break;
        case ModelProto::opset_import: read_opset(field.bytes(), model_.opsets); break;
        case ModelProto::metadata_props: model_.metadata.emplace_back(read_entry(field.bytes())); break;
        case ModelProto::graph: has_graph = true; [[fallthrough]];
        case ModelProto::functions: later.push_back(field); break;
        default: model_.unparsed += field.whole();
      }
    }
    if (!has_graph) throw Error("this is not an ONNX model, or a truncated one: it has no graph");
    if (model_.ir_version <= 0) throw Error("this is not an ONNX model: it states no IR version");
    if (model_.opsets.empty()) throw Error("the model imports no opset; the file may be truncated");
    for_each_field(later, ModelProto::graph, [&](auto& field) { read_graph(field.bytes(), *model_.graph); });
    for_each_field(later, ModelProto::functions, [&](auto& field) { read_function(field.bytes()); });
    binder_.finish();
    pin_named_values(model_);
  }

 private:
  void read_graph(std::string_view message, Region& region) {
    if (depth_++ > kDeepestNesting) throw Error(nesting_message());
    std::vector<FieldReader> later;
    for (FieldReader field(message); field.next();) {
      switch (field.number()) {
        case GraphProto::name: region.name = field.bytes(); break;
        case GraphProto::input: binder_.define_input(region, read_value_info(field.bytes())); break;
        case GraphProto::node:
        case GraphProto::initializer:
        case GraphProto::sparse_initializer:
        case GraphProto::output:
        case GraphProto::value_info: later.push_back(field); break;
        default: region.unparsed += field.whole();
      }
    }
    binder_.expect_names(region, later.size());
    for (const uint32_t number : {GraphProto::initializer, GraphProto::sparse_initializer}) {
      for_each_field(later, number, [&](auto& field) { read_initializer(field, region); });
    }
    for_each_field(later, GraphProto::node, [&](auto& field) { read_node(field.bytes(), region); });
    for_each_field(later, GraphProto::output, [&](auto& field) {
      Declaration output = read_value_info(field.bytes());
      binder_.use(*region.exit, output.name);
      binder_.annotate(region, std::move(output));
    });
    read_annotations(later, GraphProto::value_info, region);
    --depth_;
  }

  void read_annotations(const std::vector<FieldReader>& fields, uint32_t number, const Region& region) {
    for_each_field(fields, number,
                   [&](auto& field) { binder_.annotate(region, read_value_info(field.bytes())); });
  }

  void read_initializer(const FieldReader& field, Region& region) {
    std::string name;
    std::shared_ptr<const Tensor> data;
    std::shared_ptr<const SparseTensor> sparse;
    const auto read = [&] {
      if (field.number() == GraphProto::initializer) {
        const auto apart =
            &region == model_.graph ? source_.apart.find(initializers_++) : source_.apart.end();
        const MappedFile* raw_data = apart == source_.apart.end() ? nullptr : &apart->second;
        data = std::make_shared<const Tensor>(read_tensor(field.bytes(), source_, &name, true, raw_data));
      } else {
        sparse = std::make_shared<const SparseTensor>(read_sparse_tensor(field.bytes(), source_, &name));
        data = sparse->dense;
      }
    };
    in_context(read, [&] { return "initializer '" + printable(name) + "'"; });
    binder_.define_initializer(region, {name}, std::move(data), std::move(sparse));
  }

  void read_function(std::string_view message) {
    Function function;
    Region& body = model_.new_region(nullptr);
    function.body = &body;
    std::vector<FieldReader> later;
    for (FieldReader field(message); field.next();) {
      switch (field.number()) {
        case FunctionProto::name: function.name = field.bytes(); break;
        case FunctionProto::domain: function.domain = canonical_domain(field.bytes()); break;
        case FunctionProto::overload: function.overload = field.bytes(); break;
        case FunctionProto::input: binder_.define_input(body, {field.bytes()}); break;
        case FunctionProto::output: binder_.use(*body.exit, field.bytes()); break;
        case FunctionProto::attribute: function.parameters.emplace_back(field.bytes()); break;
        case FunctionProto::attribute_proto:
          function.defaults.push_back(read_attribute(field.bytes(), nullptr));
          break;
        case FunctionProto::opset_import: read_opset(field.bytes(), function.opsets); break;
        case FunctionProto::node:
        case FunctionProto::value_info: later.push_back(field); break;
        default: function.unparsed += field.whole();
      }
    }
    for_each_field(later, FunctionProto::node, [&](auto& field) { read_node(field.bytes(), body); });
    read_annotations(later, FunctionProto::value_info, body);
    model_.functions.push_back(std::move(function));
  }

  void read_node(std::string_view message, Region& region) {
    Node& node = model_.new_node(region, nullptr, "");
    const size_t first = put_off_.size();
    size_t inputs = 0;
    size_t attributes = 0;
    for (FieldReader field(message); field.next();) {
      switch (field.number()) {
        case NodeProto::name: node.name = field.bytes(); break;
        case NodeProto::op_type: node.op = field.bytes(); break;
        case NodeProto::domain: node.domain = canonical_domain(field.bytes()); break;
        case NodeProto::overload: node.overload = field.bytes(); break;
        case NodeProto::input:
        case NodeProto::output:
        case NodeProto::attribute:
          inputs += field.number() == NodeProto::input;
          attributes += field.number() == NodeProto::attribute;
          put_off_.emplace_back(field.number(), field.bytes());
          break;
        default: node.unparsed += field.whole();
      }
    }
    node.inputs.reserve(inputs);
    node.use_slots.reserve(inputs);
    node.attributes.reserve(attributes);
    // These come last, so that errors in them can name the node.
    for (size_t index = first; index < put_off_.size(); ++index) {
      const auto [number, bytes] = put_off_[index];
      if (number == NodeProto::input) binder_.use(node, bytes);
      if (number == NodeProto::output) binder_.define_output(node, {bytes});
      if (number == NodeProto::attribute) node.attributes.push_back(read_attribute(bytes, &node));
    }
    put_off_.resize(first);
    if (node.op.empty()) throw Error(describe(node) + " names no op");
  }

  /// `owner` is null for the default of a function's attribute.
  Attribute read_attribute(std::string_view message, Node* owner) {
    Attribute attribute;
    int32_t kind = AttributeType::undefined;
    for (FieldReader field(message); field.next();) {
      switch (field.number()) {
        case AttributeProto::name: attribute.name = field.bytes(); break;
        case AttributeProto::ref_attr_name: attribute.reference = field.bytes(); break;
        case AttributeProto::type: kind = static_cast<int32_t>(field.integer()); break;
        default:
          if (kind == AttributeType::undefined) kind = kind_of_field(field.number());
      }
    }
    const bool has_data = attribute.reference.empty() && kind != AttributeType::undefined;
    if (has_data) attribute.data = default_data(kind);
    for (FieldReader field(message); field.next();) {
      const uint32_t number = field.number();
      if (has_data && kind_of_field(number) == kind) {
        read_attribute_data(field, attribute, owner);
      } else if (number != AttributeProto::name && number != AttributeProto::ref_attr_name &&
                 number != AttributeProto::type) {
        attribute.unparsed += field.whole();
      }
    }
    if (std::holds_alternative<std::monostate>(attribute.data)) attribute.stated_kind = kind;
    return attribute;
  }

  void read_attribute_data(const FieldReader& field, Attribute& attribute, Node* owner) {
    Attribute::Data& data = attribute.data;
    switch (field.number()) {
      case AttributeProto::f: data = field.real(); break;
      case AttributeProto::i: data = field.integer(); break;
      case AttributeProto::s: data = std::string(field.bytes()); break;
      case AttributeProto::g: data = read_region(field, owner); break;
      case AttributeProto::floats:
        append_floats(std::get<std::vector<float>>(data), field.fixed(sizeof(float)));
        break;
      case AttributeProto::ints: field.append_integers(std::get<std::vector<int64_t>>(data)); break;
      case AttributeProto::strings:
        std::get<std::vector<std::string>>(data).emplace_back(field.bytes());
        break;
      case AttributeProto::graphs:
        std::get<std::vector<Region*>>(data).push_back(read_region(field, owner));
        break;
      case AttributeProto::tp: read_type(field.bytes(), data.emplace<Annotation>()); break;
      default:
        in_context([&] { read_tensor_attribute(field, attribute, owner); },
                   [&] {
                     return fmt::format("{}, attribute '{}'", owner ? describe(*owner) : "a function",
                                        printable(attribute.name));
                   });
    }
  }

  void read_tensor_attribute(const FieldReader& field, Attribute& attribute, const Node* owner) {
    if (field.number() == AttributeProto::sparse_tensor) {
      attribute.sparse = std::make_shared<const SparseTensor>(read_sparse_tensor(field.bytes(), source_));
      attribute.data = attribute.sparse->dense;
      return;
    }
    const bool is_weight = owner && (owner->is("Constant") || owner->is("ConstantOfShape")) &&
                           field.number() == AttributeProto::t;
    const auto tensor =
        std::make_shared<const Tensor>(read_tensor(field.bytes(), source_, nullptr, is_weight));
    if (field.number() == AttributeProto::t) {
      attribute.data = tensor;
      return;
    }
    // A list of tensors passes through as bytes, which must not point at data in the input's folder.
    MessageWriter member;
    member.message(field.number(), [&] { write_tensor(member, *tensor, "", nullptr); });
    attribute.unparsed += member.joined();
  }

  Region* read_region(const FieldReader& field, Node* owner) {
    Region& region = model_.new_region(owner);
    read_graph(field.bytes(), region);
    return &region;
  }

  Model& model_;
  TensorSource& source_;
  Binder binder_;
  std::vector<std::pair<uint32_t, std::string_view>> put_off_;  // fields of the nodes that are being read
  int depth_ = 0;
  size_t initializers_ = 0;  // the dense ones of the main graph that have been read
};

}  // namespace

std::unique_ptr<Model> read_onnx(TensorSource& source) {
  auto model = std::make_unique<Model>();
  model->names_are_hints = true;
  OnnxReader(*model, source).read_model();
  return model;
}

}  // namespace shapewright
