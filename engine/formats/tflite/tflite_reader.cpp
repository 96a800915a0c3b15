// The subgraph of one signature of a TFLite model, or the first if the model has no signatures.
#include <algorithm>
#include <set>

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tensorflow/weights.h"
#include "engine/formats/tflite/tflite_ops.h"

namespace shapewright::convert {
namespace {

// The slots of the tables that we read.
enum ModelSlot { kVersion, kOperatorCodes, kSubgraphs, kBuffers = 4, kSignatures = 7 };
enum SignatureSlot { kNamedInputs, kNamedOutputs, kKey, kSubgraphIndex = 4 };
enum TensorMapSlot { kAlias, kTensorIndex };
enum SubgraphSlot { kTensors, kGraphInputs, kGraphOutputs, kOperators };
enum TensorSlot {
  kShape,
  kType,
  kBuffer,
  kName,
  kQuantization,
  kIsVariable,
  kSparsity,
  kSignature,
  kHasRank
};
enum QuantizationSlot { kScale = 2, kZeroPoint, kDetailsType, kQuantizedDimension = 6 };
enum BufferSlot { kData, kOffset, kSize };
enum OperatorCodeSlot { kDeprecatedCode, kCustomCode, kBuiltinCode = 3 };
enum OperatorSlot { kOpcodeIndex, kInputs, kOutputs, kOptions = 4 };

constexpr int64_t kSchemaVersion = 3;
constexpr int64_t kCustomOp = 32;

[[noreturn]] void damaged(const std::string& what) { throw sw::Error("the file is damaged: " + what); }

/// Nothing if the model has none.
std::optional<FlatTable> chosen_signature(const FlatTable& model, const std::optional<std::string>& wanted) {
  const std::vector<FlatTable> signatures = model.tables(kSignatures);
  if (signatures.empty() && wanted) throw sw::Error("it has no signatures; leave out --signature");
  if (signatures.empty()) return std::nullopt;
  std::string keys;
  for (const FlatTable& signature : signatures) {
    if (wanted ? signature.text(kKey) == *wanted : signatures.size() == 1) return signature;
    keys += "\n  " + in_quotes(signature.text(kKey));
  }
  const std::string cause =
      wanted ? "it has no signature " + in_quotes(*wanted) : "it has several signatures";
  throw sw::Error(cause + "; give --signature one of these:" + keys);
}

class TfliteReader {
 public:
  explicit TfliteReader(const SourceFile& file) : file_(file) {}

  SourceGraph read(const std::optional<std::string>& wanted) {
    const FlatTable model = FlatTable::root(file_.bytes);
    if (const int64_t version = model.int32(kVersion); version != kSchemaVersion)
      throw sw::Error("its schema has version " + std::to_string(version) + ", and only 3 is known");
    for (const FlatTable& buffer : model.tables(kBuffers)) buffers_.push_back(bytes_of(buffer));
    for (const FlatTable& code : model.tables(kOperatorCodes))
      codes_.emplace_back(std::max(code.int8(kDeprecatedCode), code.int32(kBuiltinCode)),
                          code.text(kCustomCode));
    const std::vector<FlatTable> subgraphs = model.tables(kSubgraphs);
    if (subgraphs.empty()) damaged("it has no subgraph");
    const std::optional<FlatTable> signature = chosen_signature(model, wanted);
    const int64_t place = signature ? signature->int32(kSubgraphIndex) : 0;
    if (place < 0 || place >= std::ssize(subgraphs)) damaged("its signature has no subgraph");
    const FlatTable& main = subgraphs[place];
    for (const FlatTable& tensor : main.tables(kTensors)) add_tensor(tensor);
    graph_.inputs = indices(main, kGraphInputs, false);
    graph_.outputs = indices(main, kGraphOutputs, false);
    for (size_t count = 0; const FlatTable& op : main.tables(kOperators)) add_node(op, count++);
    if (signature) name_interface(*signature);
    return std::move(graph_);
  }

 private:
  std::string_view bytes_of(const FlatTable& buffer) const {
    const auto offset = static_cast<uint64_t>(buffer.int64(kOffset));
    const auto size = static_cast<uint64_t>(buffer.int64(kSize));
    if (offset <= 1) return buffer.bytes(kData);  // 1 is the converter's placeholder
    if (offset > file_.bytes.size() || size > file_.bytes.size() - offset)
      throw sw::Error("the file is truncated or damaged: some weights lie past its end");
    return file_.bytes.substr(offset, size);
  }

  std::vector<int> indices(const FlatTable& table, int slot, bool optional) const {
    std::vector<int> found;
    for (const int64_t index : table.int32s(slot).value_or(std::vector<int64_t>{})) {
      if (index < (optional ? kNoTensor : 0) || index >= std::ssize(graph_.tensors))
        damaged("it refers to tensor " + std::to_string(index) + " of " +
                std::to_string(graph_.tensors.size()));
      found.push_back(static_cast<int>(index));
    }
    return found;
  }

  void add_tensor(const FlatTable& table) {
    SourceTensor& tensor = graph_.tensors.emplace_back(SourceTensor{table.text(kName)});
    tensor.element = tflite_element(table.int8(kType));
    const std::vector<int64_t> shape = table.int32s(kShape).value_or(std::vector<int64_t>{});
    const std::vector<int64_t> signature = table.int32s(kSignature).value_or(std::vector<int64_t>{});
    if (!shape.empty() || table.int8(kHasRank) != 0) tensor.dims = shape;
    if (!signature.empty()) tensor.dims = signature;

    const FlatTable scheme = table.table(kQuantization);
    Quantization quantization{scheme.reals(kScale), scheme.int64s(kZeroPoint),
                              scheme.int32(kQuantizedDimension)};
    if (!quantization.scales.empty() && is_integer(tensor.element)) {
      quantization.zeros.resize(quantization.scales.size(),
                                quantization.zeros.empty() ? 0 : quantization.zeros[0]);
      if (quantization.is_per_tensor() || shape.size() == 1) quantization.axis = 0;
      tensor.quantization = std::move(quantization);
    }
    const char* reason = tensor.element == sw::ElementType::unknown ? "strings, resources or 4-bit numbers"
                         : table.table(kSparsity)                   ? "sparse weights"
                         : scheme.int8(kDetailsType) != 0           ? "weights quantised in blocks"
                         : table.int8(kIsVariable) != 0             ? "state"
                                                                    : nullptr;
    obstacles_.push_back(reason);
    const int64_t buffer = table.int32(kBuffer);
    if (buffer < 0 || (buffer > 0 && buffer >= std::ssize(buffers_)))
      damaged("tensor " + in_quotes(tensor.name) + " has no buffer");
    const std::string_view bytes = buffer == 0 ? std::string_view() : buffers_[buffer];
    // One without elements may be a constant. If a node gives it, that counts instead.
    if (reason || (bytes.empty() && std::ranges::count(shape, 0) == 0)) return;
    try {
      if (bytes.size() != element_count(shape) * element_size(tensor.element))
        throw sw::Error("its " + std::to_string(bytes.size()) + " bytes do not fit its shape");
      tensor.data = sw::Tensor{tensor.element, shape, std::as_bytes(std::span(bytes)), file_.owner};
    } catch (const sw::Error& error) {
      damaged("tensor " + in_quotes(tensor.name) + ": " + error.what());
    }
  }

  void add_node(const FlatTable& table, size_t place) {
    const int64_t index = table.int32(kOpcodeIndex);
    if (index < 0 || index >= std::ssize(codes_)) damaged("an operator has no code");
    const auto& [code, custom_name] = codes_[index];
    SourceNode node{"", "", "", indices(table, kInputs, true), indices(table, kOutputs, false)};
    node.is_tflite = true;
    node.is_awaited = node.outputs.empty();
    describe_builtin(code, table.table(kOptions), node);
    if (code == kCustomOp) node.spelling = "custom op " + in_quotes(custom_name);
    if (node.outputs.empty()) {
      node.name = "operator_" + std::to_string(place);
    } else {
      node.name = graph_.tensors[node.outputs.front()].name;
      node.attributes["result_type"] = static_cast<int64_t>(graph_.tensors[node.outputs.back()].element);
    }
    if (const char* reason = node.op.empty() ? nullptr : obstacle_of(node)) {
      node.spelling += std::string(" (") + reason + ")";
      node.op.clear();
    }
    if (node.spelling == "DEQUANTIZE" && node.inputs.size() == 1 && node.outputs.size() == 1 &&
        node.inputs[0] != kNoTensor && graph_.tensors[node.inputs[0]].data &&
        !graph_.tensors[node.inputs[0]].quantization) {
      graph_.tensors[node.outputs[0]].data = as_floats(*graph_.tensors[node.inputs[0]].data);
      return;
    }
    graph_.nodes.push_back(std::move(node));
  }

  const char* obstacle_of(const SourceNode& node) const {
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const int tensor : *tensors) {
        if (tensor != kNoTensor && obstacles_[tensor]) return obstacles_[tensor];
      }
    }
    return nullptr;
  }

  static std::vector<int>::iterator place_of(const FlatTable& entry, std::vector<int>& listed) {
    const auto place = std::ranges::find(listed, entry.int32(kTensorIndex));
    if (place == listed.end())
      damaged("its signature has " + in_quotes(entry.text(kAlias)) + ", and its subgraph does not");
    return place;
  }

  /// The order stays the subgraph's, for callers that go by position.
  void name_interface(const FlatTable& signature) {
    std::set<std::string> input_names;
    for (const FlatTable& entry : signature.tables(kNamedInputs)) {
      graph_.tensors[*place_of(entry, graph_.inputs)].name = entry.text(kAlias);
      input_names.insert(entry.text(kAlias));
    }
    const std::vector<int> listed = graph_.outputs;
    for (const FlatTable& entry : signature.tables(kNamedOutputs)) {
      // One tensor may be several outputs, and an input too. So each name gets a tensor of its own.
      const auto source = static_cast<int>(entry.int32(kTensorIndex));
      if (std::ranges::count(listed, source) > 0 && std::ranges::count(graph_.outputs, source) == 0)
        graph_.outputs.push_back(source);
      const std::string name =
          entry.text(kAlias) + (input_names.contains(entry.text(kAlias)) ? "_output" : "");
      const auto named = static_cast<int>(graph_.tensors.size());
      *place_of(entry, graph_.outputs) = named;
      graph_.tensors.push_back({name});
      graph_.nodes.push_back({name, "Identity", "output", {source}, {named}});
    }
  }

  const SourceFile& file_;
  std::vector<std::string_view> buffers_;
  std::vector<std::pair<int64_t, std::string>> codes_;
  std::vector<const char*> obstacles_;  // by tensor
  SourceGraph graph_;
};

}  // namespace

SourceGraph read_tflite(const SourceFile& file, const std::optional<std::string>& signature) {
  return TfliteReader(file).read(signature);
}

}  // namespace shapewright::convert
