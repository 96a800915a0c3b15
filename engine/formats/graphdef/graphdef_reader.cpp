// A frozen GraphDef. Its placeholders are the inputs, and the nodes that nothing reads are the outputs.
#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <unordered_set>

#include "engine/formats/graphdef/graphdef.h"
#include "engine/formats/onnx/onnx_tensor.h"

namespace shapewright::convert {
namespace {

enum GraphField { kNode = 1, kLibrary, kVersions = 4 };
enum NodeField { kName = 1, kOp, kInput, kAttribute = 5 };
enum AttributeField { kList = 1, kText, kInteger, kReal, kBool, kType, kShape, kTensor, kFunction = 10 };

constexpr int64_t kMostOutputs = 1 << 16;

/// The attributes by which ops state the type of their last output.
bool is_result_type(std::string_view key) {
  return key == "DstT" || key == "out_type" || key == "output_type" || key == "index_type" ||
         key == "dtype" || key == "Tout";
}

class GraphDefReader {
 public:
  explicit GraphDefReader(const SourceFile& file) : file_(file) {}

  SourceGraph read() {
    read_fields();
    edges_.resize(graph_.nodes.size());
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      for (const std::string_view input : input_names_[node]) connect(node, input);
    }
    for (const std::string_view library : libraries_) unwrap_guarded_asserts(graph_, library);
    std::vector<size_t> results;
    for (size_t place = 0; place < graph_.nodes.size(); ++place) {
      SourceNode& node = graph_.nodes[place];
      if (is_read_.contains(&node) || node.op == "NoOp" || node.op == "Assert" || is_leaf(node)) continue;
      results.push_back(place);
      for (int64_t index = 0; index < output_count(node); ++index)
        graph_.outputs.push_back(output(node, index));
    }
    find_awaited_nodes(graph_, edges_, results);
    std::erase_if(graph_.nodes, [&](const SourceNode& node) {
      return is_leaf(node) && (node.op != "Const" || graph_.tensors[node.outputs[0]].data);
    });
    return std::move(graph_);
  }

 private:
  void read_fields() {
    bool is_whole = false;
    for (FieldReader field(file_.bytes); field.next();) {
      // A cut between two nodes leaves a valid message, but these fields are written after the last node.
      // The graphs that TensorFlow 1 froze have a library alone.
      is_whole = is_whole || field.number() == kVersions || field.number() == kLibrary;
      if (field.number() == kNode) add_node(field.bytes());
      if (field.number() == kLibrary) libraries_.push_back(field.bytes());
    }
    if (graph_.nodes.empty()) throw sw::Error("this is not a GraphDef, or it has no nodes");
    if (is_whole) return;
    throw sw::Error("the file may be truncated: it ends after node " + in_quotes(graph_.nodes.back().name) +
                    ", without the field 'versions'\n"
                    "  Copy or freeze it again. If it is whole, as optimize_for_inference leaves it, set\n"
                    "  graph_def.versions.producer = tf.version.GRAPH_DEF_VERSION before you write it.");
  }

  static bool is_leaf(const SourceNode& node) {
    return node.op == "Const" || node.op == "Placeholder" || node.op == "PlaceholderV2";
  }

  static int64_t integer(const SourceNode& node, const char* key, int64_t fallback) {
    const auto* value = node.attribute<int64_t>(key);
    return value ? *value : fallback;
  }

  static int64_t output_count(const SourceNode& node) {
    if (node.op == "IdentityN" || node.op == "ShapeN") return std::ssize(node.inputs);
    return node.op == "TopKV2" ? 2 : integer(node, node.op == "Unpack" ? "num" : "num_split", 1);
  }

  int output(SourceNode& node, int64_t index) {
    if (index < 0 || index >= kMostOutputs)
      throw sw::Error("node " + in_quotes(node.name) + " has no output " + std::to_string(index));
    node.outputs.resize(std::max<size_t>(node.outputs.size(), index + 1), kNoTensor);
    if (node.outputs[index] == kNoTensor) {
      node.outputs[index] = static_cast<int>(graph_.tensors.size());
      graph_.tensors.push_back({index == 0 ? node.name : node.name + ":" + std::to_string(index)});
    }
    return node.outputs[index];
  }

  void add_node(std::string_view message) {
    SourceNode node;
    std::vector<std::string_view>& inputs = input_names_.emplace_back();
    std::map<uint32_t, std::string_view> messages;  // a placeholder's shape, a constant's tensor
    for (FieldReader field(message); field.next();) {
      if (field.number() == kName) node.name = field.bytes();
      if (field.number() == kOp) node.op = field.bytes();
      if (field.number() == kInput) inputs.push_back(field.bytes());
      if (field.number() == kAttribute) add_attribute(node, field.bytes(), messages);
    }
    if (node.name.empty() || node.op.empty())
      throw sw::Error("the file is damaged, or not a GraphDef: a node has no name or no op");
    if (!places_.emplace(node.name, graph_.nodes.size()).second)
      throw sw::Error("two nodes are named " + in_quotes(node.name));
    node.spelling = printable(node.op);
    if (is_leaf(node)) describe_leaf(node, messages);
    if (node.op == "EnsureShape" && messages.contains(kShape)) {
      if (auto dims = read_shape_proto(messages[kShape])) node.attributes["shape"] = std::move(*dims);
    }
    graph_.nodes.push_back(std::move(node));
  }

  void describe_leaf(SourceNode& node, std::map<uint32_t, std::string_view>& messages) {
    const int index = output(node, 0);
    SourceTensor& tensor = graph_.tensors[index];
    if (node.op != "Const") {
      tensor.element = static_cast<sw::ElementType>(integer(node, "result_type", 0));
      if (messages.contains(kShape)) tensor.dims = read_shape_proto(messages[kShape]);
      graph_.inputs.push_back(index);
      return;
    }
    node.spelling = "Const (strings, resources or quantised numbers)";
    try {
      tensor.data = read_tensor_proto(messages[kTensor], file_);
    } catch (const sw::Error& error) {
      throw sw::Error("node " + in_quotes(node.name) + " (Const): " + error.what());
    }
  }

  static void add_attribute(SourceNode& node, std::string_view entry,
                            std::map<uint32_t, std::string_view>& messages) {
    const auto [name, value] = read_entry(entry);
    const std::string key(name);
    for (FieldReader field(value); field.next();) {
      const uint32_t kind = field.number();
      if (kind == kText) node.attributes[key] = std::string(field.bytes());
      if (kind == kInteger || kind == kBool) node.attributes[key] = field.integer();
      if (kind == kReal) node.attributes[key] = field.real();
      if (kind == kType && is_result_type(key))
        node.attributes["result_type"] = static_cast<int64_t>(graphdef_element(field.integer()));
      if ((kind == kShape && key == "shape") || (kind == kTensor && key == "value"))
        messages[kind] = field.bytes();
      for (FieldReader part(kind == kFunction ? field.bytes() : ""); part.next();) {
        if (part.number() == kName) node.attributes[key] = std::string(part.bytes());
      }
      if (kind != kList) continue;
      std::vector<int64_t> integers;
      for (FieldReader item(field.bytes()); item.next();) {
        if (item.number() == kInteger) item.append_integers(integers);
      }
      node.attributes[key] = std::move(integers);
    }
  }

  /// `input` is `name`, `name:2`, or `^name` for a control edge, which carries no data.
  void connect(size_t place, std::string_view input) {
    SourceNode& node = graph_.nodes[place];
    const bool is_control = input.starts_with('^');
    std::string_view name = input.substr(is_control ? 1 : 0);
    int64_t index = 0;
    if (const size_t colon = name.rfind(':'); colon != std::string_view::npos) {
      const char* end = name.data() + name.size();
      const auto [stop, fault] = std::from_chars(name.data() + colon + 1, end, index);
      if (stop == end && fault == std::errc()) name = name.substr(0, colon);
    }
    const auto found = places_.find(std::string(name));
    if (found == places_.end()) {
      throw sw::Error("the file is truncated or damaged: node " + in_quotes(node.name) + " reads " +
                      in_quotes(input) + ", which it lacks");
    }
    SourceNode& source = graph_.nodes[found->second];
    is_read_.insert(&source);
    if (!is_control) node.inputs.push_back(output(source, index));
    edges_[place].push_back({found->second, is_control ? kNoTensor : node.inputs.back()});
  }

  const SourceFile& file_;
  SourceGraph graph_;
  std::vector<std::vector<std::string_view>> input_names_;  // by node
  std::vector<std::vector<Edge>> edges_;                    // by node
  std::vector<std::string_view> libraries_;
  std::unordered_map<std::string, size_t> places_;
  std::unordered_set<const SourceNode*> is_read_;
};

}  // namespace

SourceGraph read_graphdef(const SourceFile& file) try {
  return GraphDefReader(file).read();
} catch (const WireError& error) {
  throw sw::Error("the file is truncated or damaged, or not a GraphDef: the field at byte " +
                  std::to_string(error.field - file.bytes.data()) + " of " +
                  std::to_string(file.bytes.size()) +
                  (error.runs_past_end ? " runs past its end" : " is not valid"));
}

}  // namespace shapewright::convert
