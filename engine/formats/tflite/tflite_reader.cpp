// The subgraph of one signature of a TFLite model, or the first if the model has no signatures.
#include <algorithm>
#include <set>

#include "engine/formats/tflite/linking.h"
#include "engine/formats/tflite/schema.h"
#include "engine/formats/tflite/tflite_ops.h"

namespace shapewright::convert {
namespace {

constexpr int64_t kSchemaVersion = 3;

/// Nothing if the model has none.
std::optional<FlatTable> chosen_signature(const FlatTable& model, const std::optional<std::string>& wanted) {
  const std::vector<FlatTable> signatures = model.tables(schema::Model::signature_defs);
  if (signatures.empty() && wanted) throw sw::Error("it has no signatures; leave out --signature");
  if (signatures.empty()) return std::nullopt;
  std::string keys;
  for (const FlatTable& signature : signatures) {
    if (wanted ? signature.text(schema::SignatureDef::signature_key) == *wanted : signatures.size() == 1)
      return signature;
    keys += "\n  " + in_quotes(signature.text(schema::SignatureDef::signature_key));
  }
  const std::string cause =
      wanted ? "it has no signature " + in_quotes(*wanted) : "it has several signatures";
  throw sw::Error(cause + "; give --signature one of these:" + keys);
}

std::vector<int>::iterator place_of(const FlatTable& entry, std::vector<int>& listed) {
  const auto place = std::ranges::find(listed, entry.int32(schema::TensorMap::tensor_index));
  if (place == listed.end())
    damaged("its signature has " + in_quotes(entry.text(schema::TensorMap::name)) +
            ", and its subgraph does not");
  return place;
}

/// The order stays the subgraph's, for callers that go by position.
void name_interface(const FlatTable& signature, Subgraph& main) {
  std::set<std::string> input_names;
  for (const FlatTable& entry : signature.tables(schema::SignatureDef::inputs))
    input_names.insert(main.tensors[*place_of(entry, main.inputs)].name =
                           entry.text(schema::TensorMap::name));
  const std::vector<int> listed = main.outputs;
  for (const FlatTable& entry : signature.tables(schema::SignatureDef::outputs)) {
    // One tensor may be several outputs, and an input too. So each name gets a tensor of its own.
    const auto source = static_cast<int>(entry.int32(schema::TensorMap::tensor_index));
    if (std::ranges::count(listed, source) > 0 && std::ranges::count(main.outputs, source) == 0)
      main.outputs.push_back(source);
    std::string name = entry.text(schema::TensorMap::name);
    if (input_names.contains(name)) name += "_output";
    const auto named = static_cast<int>(main.tensors.size());
    *place_of(entry, main.outputs) = named;
    main.tensors.push_back({{name}});
    main.nodes.push_back({name, "Identity", "output", {source}, {named}});
  }
}

std::vector<int> indices(const FlatTable& table, int slot, const Subgraph& subgraph, int least = 0) {
  std::vector<int> found;
  for (const int64_t index : table.int32s(slot).value_or(std::vector<int64_t>{})) {
    if (index < least || index >= std::ssize(subgraph.tensors))
      damaged("it refers to tensor " + std::to_string(index) + " of " +
              std::to_string(subgraph.tensors.size()));
    found.push_back(static_cast<int>(index));
  }
  return found;
}

/// Reads each subgraph when it is first asked for.
class TfliteReader {
 public:
  TfliteReader(const SourceFile& file, const FlatTable& model)
      : file_(file), tensors_(file, model), tables_(model.tables(schema::Model::subgraphs)) {
    using namespace schema::OperatorCode;
    for (const FlatTable& code : model.tables(schema::Model::operator_codes))
      codes_.emplace_back(std::max(code.int8(deprecated_builtin_code), code.int32(builtin_code)),
                          code.text(custom_code));
  }

  Subgraph& subgraph(int64_t index) {
    if (index < 0 || index >= std::ssize(tables_)) damaged("it has no subgraph " + std::to_string(index));
    const auto [entry, is_new] = subgraphs_.try_emplace(index);
    Subgraph& subgraph = entry->second;
    if (!is_new) return subgraph;
    const FlatTable& table = tables_[index];
    subgraph.tensors = tensors_.read(table);
    subgraph.inputs = indices(table, schema::SubGraph::inputs, subgraph);
    subgraph.outputs = indices(table, schema::SubGraph::outputs, subgraph);
    for (const FlatTable& op : table.tables(schema::SubGraph::operators))
      subgraph.nodes.push_back(node_of(op, subgraph));
    return subgraph;
  }

 private:
  SourceNode node_of(const FlatTable& table, const Subgraph& subgraph) const {
    using namespace schema::Operator;
    const int64_t index = table.int32(opcode_index);
    if (index < 0 || index >= std::ssize(codes_)) damaged("an operator has no code");
    const auto& [code, custom_name] = codes_[index];
    SourceNode node{"", "", "", indices(table, inputs, subgraph, kNoTensor),
                    indices(table, outputs, subgraph)};
    node.is_tflite = true;
    node.is_awaited = node.outputs.empty();
    describe_builtin(code, table, node);
    if (node.outputs.empty()) {
      node.name = "operator_" + std::to_string(subgraph.nodes.size());
    } else {
      node.name = subgraph.tensors[node.outputs.front()].name;
      node.attributes["result_type"] = static_cast<int64_t>(subgraph.tensors[node.outputs.back()].element);
    }
    if (node.spelling != "CUSTOM") return node;
    if (custom_name.empty()) damaged("a custom op has no name");
    node.spelling =
        "custom op " + in_quotes(custom_name) + (node.outputs.empty() ? " (without outputs)" : "");
    if (!node.outputs.empty()) node.op = "Custom";
    const std::string_view options =
        tensors_.appended(table.int64(large_custom_options_offset), table.int64(large_custom_options_size),
                          table.bytes(custom_options));
    node.attributes["custom_code"] = custom_name;
    node.attributes["custom_options"] = sw::Tensor{
        sw::ElementType::uint8, {std::ssize(options)}, std::as_bytes(std::span(options)), file_.owner};
    return node;
  }

  const SourceFile& file_;
  TensorReader tensors_;
  std::vector<FlatTable> tables_;
  std::vector<std::pair<int64_t, std::string>> codes_;
  std::map<int64_t, Subgraph> subgraphs_;
};

}  // namespace

SourceGraph read_tflite(const SourceFile& file, const std::optional<std::string>& wanted) {
  const FlatTable model = FlatTable::root(file.bytes);
  if (const int64_t version = model.int32(schema::Model::version); version != kSchemaVersion)
    throw sw::Error("its schema has version " + std::to_string(version) + ", and only 3 is known");
  TfliteReader reader(file, model);
  const std::optional<FlatTable> signature = chosen_signature(model, wanted);
  const int64_t main = signature ? signature->int32(schema::SignatureDef::subgraph_index) : 0;
  if (signature) name_interface(*signature, reader.subgraph(main));
  return link_subgraphs([&](int64_t index) -> const Subgraph& { return reader.subgraph(index); }, main);
}

}  // namespace shapewright::convert
