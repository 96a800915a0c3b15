#include "engine/formats/tflite/linking.h"

#include <algorithm>
#include <set>

#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using Tensors = std::vector<int>;
using Nodes = std::vector<SourceNode>;

constexpr size_t kDeepestCalls = 32;
/// Each call makes a copy, so a small file could otherwise stand for a graph of any size.
constexpr size_t kMostCopiedBytes = size_t{1} << 28;

size_t bytes_in(const Subgraph& subgraph) {
  size_t bytes = sizeof subgraph;
  for (const TfliteTensor& tensor : subgraph.tensors) {
    bytes += sizeof tensor + tensor.name.size() +
             (tensor.quantization ? 12 * tensor.quantization->scales.size() : 0);
    if (tensor.data && tensor.element == sw::ElementType::string) {
      for (const std::string& text : tensor.data->strings) bytes += sizeof(std::string) + text.size();
    }
  }
  for (const SourceNode& node : subgraph.nodes)
    bytes += sizeof node + 4 * (node.inputs.size() + node.outputs.size()) + 128 * node.attributes.size();
  return bytes;
}

void refuse(SourceNode& node, const std::string& reason) {
  if (!node.op.empty()) node.spelling += " (" + reason + ")";
  node.op.clear();
}

void expect_counts(const SourceNode& node, size_t inputs, size_t outputs) {
  if (node.inputs.size() != inputs || node.outputs.size() != outputs ||
      std::ranges::count(node.inputs, kNoTensor) > 0)
    damaged("node " + in_quotes(node.name) + " (" + node.spelling + ") has the wrong number of operands");
}

void copy(int from, int to, const SourceNode& node, Nodes& nodes) {
  nodes.push_back({node.name, "Identity", node.spelling, {from}, {to}});
}

class Linker {
 public:
  explicit Linker(const std::function<const Subgraph&(int64_t)>& subgraph) : subgraph_(subgraph) {}

  SourceGraph link(int64_t main) {
    SourceGraph graph;
    graph.inputs = subgraph_(main).inputs;
    graph.outputs = expand(main, nullptr, graph.nodes);
    for (const int output : graph.outputs) expect_real(output);
    for (const auto& [first, key] : firsts_) {
      const auto last = variables_.find(key);
      if (last != variables_.end() && last->second != first) graph.states.push_back({first, last->second});
    }
    graph.tensors.assign(std::make_move_iterator(tensors_.begin()), std::make_move_iterator(tensors_.end()));
    return graph;
  }

 private:
  /// The container and the name of a resource, or nothing and the number of a variable tensor.
  using Key = std::tuple<std::string, std::string, int>;

  /// A tensor of the same type that nothing gives yet.
  int like(int tensor, const std::string& ending = "") {
    const TfliteTensor& model = tensors_[tensor];
    tensors_.push_back({{model.name + ending, model.element, {}, {}, model.quantization}});
    return static_cast<int>(tensors_.size()) - 1;
  }

  /// Appends a copy of a subgraph's nodes, and gives its outputs. Without `arguments` it has inputs of its
  /// own.
  Tensors expand(int64_t index, const Tensors* arguments, Nodes& nodes) {
    if (std::ranges::count(calls_, index) > 0)
      throw sw::Error("subgraph " + std::to_string(index) + " calls itself");
    if (calls_.size() > kDeepestCalls) throw sw::Error("its subgraphs call each other more than 32 deep");
    const Subgraph& callee = subgraph_(index);
    if (!expanded_.insert(index).second && (copied_ += bytes_in(callee)) > kMostCopiedBytes)
      throw sw::Error("its subgraphs call each other too often to be put in line");
    if (arguments && arguments->size() != callee.inputs.size())
      damaged("subgraph " + std::to_string(index) + " is called with the wrong number of operands");
    calls_.push_back(index);
    Tensors numbers;
    for (const TfliteTensor& tensor : callee.tensors) {
      numbers.push_back(static_cast<int>(tensors_.size()));
      tensors_.push_back(tensor);
      if (tensor.is_variable && arguments) tensors_.back().obstacle = "with state, outside the main subgraph";
    }
    for (size_t place = 0; arguments && place < arguments->size(); ++place)
      numbers[callee.inputs[place]] = (*arguments)[place];
    const auto renumbered = [&](Tensors tensors) {
      for (int& tensor : tensors) tensor = tensor == kNoTensor ? tensor : numbers[tensor];
      return tensors;
    };
    if (!arguments) declare_state(callee);
    for (SourceNode node : callee.nodes) {
      node.inputs = renumbered(node.inputs);
      node.outputs = renumbered(node.outputs);
      add(std::move(node), nodes);
    }
    calls_.pop_back();
    Tensors outputs = renumbered(callee.outputs);
    if (!arguments)
      std::ranges::transform(outputs, outputs.begin(), [&](int tensor) { return current(tensor); });
    return outputs;
  }

  void declare_state(const Subgraph& main) {
    for (int tensor = 0; tensor < std::ssize(main.tensors); ++tensor) {
      if (!main.tensors[tensor].is_variable || !main.tensors[tensor].data) continue;
      variables_[{"", "", tensor}] = tensor;
      if (std::ranges::count(main.inputs, tensor) == 0) firsts_[tensor] = {"", "", tensor};
    }
  }

  void expect_real(int tensor) const {
    if (imaginary_parts_.contains(tensor))
      throw sw::Error("cannot convert the complex result " + in_quotes(tensors_[tensor].name));
  }

  int current(int tensor) const {
    const bool may_vary = tensor != kNoTensor && tensors_[tensor].is_variable;
    const auto found = may_vary ? variables_.find({"", "", tensor}) : variables_.end();
    return found == variables_.end() ? tensor : found->second;
  }

  Tensors call(const SourceNode& node, const char* option, const Tensors& arguments, Nodes& nodes) {
    if (std::ranges::count(arguments, kNoTensor) > 0)
      damaged("node " + in_quotes(node.name) + " lacks an operand");
    return expand(*node.attribute<int64_t>(option), &arguments, nodes);
  }

  void add(SourceNode node, Nodes& nodes) {
    const std::string kind = node.spelling;
    const Tensors named = node.inputs;
    for (int& tensor : node.inputs) tensor = current(tensor);
    if (kind == "STABLEHLO_COMPOSITE") return add_composite(node, nodes);
    if (kind == "WHILE") return add_loop(std::move(node), nodes);
    if (kind == "IF") return add_branch(std::move(node), nodes);
    if (kind == "CALL_ONCE") return add_initialization(node, nodes);
    if (kind == "VAR_HANDLE" || kind == "READ_VARIABLE" || kind == "ASSIGN_VARIABLE")
      return add_access(node, nodes);
    for (const Tensors* side : {&node.inputs, &node.outputs}) {
      for (const int tensor : *side) {
        if (tensor != kNoTensor && !tensors_[tensor].obstacle.empty() && node.op != "Custom")
          refuse(node, tensors_[tensor].obstacle);
      }
    }
    if (!node.op.empty() && fold_weights(node)) return;
    if (!node.op.empty()) split_complex(node, nodes);
    const bool is_recurrent = node.op.ends_with("Lstm") || node.op.ends_with("Rnn") || node.op == "Svdf";
    if (is_recurrent || node.op == "FullyConnected" || node.op == "Conv2D" || kind == "EMBEDDING_LOOKUP")
      sign_weights(node);
    if (is_recurrent) give_state_back(node, named);
    nodes.push_back(std::move(node));
  }

  /// Sparse and 16-bit weights are stored data to the ops that take them.
  bool fold_weights(const SourceNode& node) {
    if (node.spelling != "DENSIFY" && node.spelling != "DEQUANTIZE") return false;
    expect_counts(node, 1, 1);
    const TfliteTensor& stored = tensors_[node.inputs[0]];
    if (!stored.data || firsts_.contains(node.inputs[0]) || (node.op == "Dequantize" && stored.quantization))
      return false;
    TfliteTensor& result = tensors_[node.outputs[0]];
    result.data = node.op == "Dequantize" ? as_floats(*stored.data) : *stored.data;
    result.quantization = stored.quantization;
    return true;
  }

  /// Files from before the schema had int8 call the weights of a float layer uint8. LiteRT reads them as
  /// signed.
  void sign_weights(SourceNode& node) {
    if (node.outputs.empty() || tensors_[node.outputs[0]].element != sw::ElementType::float32) return;
    for (int& tensor : node.inputs) {
      if (tensor == kNoTensor || tensors_[tensor].element != sw::ElementType::uint8) continue;
      TfliteTensor weights = tensors_[tensor];
      if (!weights.data || !weights.quantization) continue;
      weights.element = weights.data->element = sw::ElementType::int8;
      std::ranges::fill(weights.quantization->zeros, 0);
      tensor = static_cast<int>(tensors_.size());
      tensors_.push_back(std::move(weights));
    }
  }

  /// A recurrent op writes into its state. Here it gives the new state, after its outputs.
  void give_state_back(SourceNode& node, const Tensors& named) {
    for (const int tensor : named) {
      if (tensor == kNoTensor || !tensors_[tensor].is_variable) continue;
      node.outputs.push_back(variables_[{"", "", tensor}] = like(tensor, "/updated"));
    }
  }

  /// ONNX Runtime has no complex tensors. The tensor itself holds the real part.
  void split_complex(SourceNode& node, Nodes& nodes) {
    constexpr std::string_view kMoves[] = {"Reshape",   "Squeeze", "ExpandDims",
                                           "Transpose", "Slice",   "StridedSlice"};
    const auto is_split = [&](int tensor) { return imaginary_parts_.contains(tensor); };
    const auto new_part = [&] {
      return imaginary_parts_[node.outputs[0]] = like(node.outputs[0], "/imaginary");
    };
    const bool takes_parts =
        node.spelling == "COMPLEX_ABS" || node.spelling == "REAL" || node.spelling == "IMAG";
    if (node.spelling == "RFFT2D") {
      expect_counts(node, 2, 1);
      node.outputs.push_back(new_part());
    } else if (takes_parts && !node.inputs.empty() && is_split(node.inputs[0])) {
      expect_counts(node, 1, 1);
      const int part = imaginary_parts_[node.inputs[0]];
      node.inputs.insert(node.spelling == "IMAG" ? node.inputs.begin() : node.inputs.end(), part);
    } else if (std::ranges::count(kMoves, node.op) > 0 && node.outputs.size() == 1 && !node.inputs.empty() &&
               is_split(node.inputs[0])) {
      SourceNode& twin = nodes.emplace_back(node);
      twin.inputs[0] = imaginary_parts_[node.inputs[0]];
      twin.outputs[0] = new_part();
    } else if (takes_parts || std::ranges::any_of(node.inputs, is_split)) {
      refuse(node, "of complex numbers");
    }
  }

  void add_composite(const SourceNode& node, Nodes& nodes) {
    const Tensors results = call(node, "decomposition_subgraph_index", node.inputs, nodes);
    expect_counts(node, node.inputs.size(), results.size());
    for (const int result : results) expect_real(result);
    for (size_t place = 0; place < results.size(); ++place)
      copy(results[place], node.outputs[place], node, nodes);
  }

  /// What it stores in a variable is that variable's state before the first run.
  void add_initialization(const SourceNode& node, Nodes& nodes) {
    if (calls_.size() > 1) throw sw::Error("cannot convert a CALL_ONCE outside the main subgraph");
    const std::map<Key, int> before = variables_;
    call(node, "init_subgraph_index", {}, nodes);
    for (auto& [key, tensor] : variables_) {
      if (before.contains(key) && before.at(key) == tensor) continue;
      const std::string& name = std::get<1>(key);
      if (!tensors_[tensor].data)
        throw sw::Error("variable " + in_quotes(name) + " must start as a constant");
      const int first = like(tensor);
      tensors_[first].data = tensors_[tensor].data;
      if (!name.empty()) tensors_[first].name = name;
      firsts_[tensor = first] = key;
    }
  }

  void add_access(const SourceNode& node, Nodes& nodes) {
    const bool assigns = node.spelling == "ASSIGN_VARIABLE";
    expect_counts(node, assigns ? 2 : node.spelling == "READ_VARIABLE" ? 1 : 0, assigns ? 0 : 1);
    if (node.inputs.empty()) {
      handles_[node.outputs[0]] = {*node.attribute<std::string>("container"),
                                   *node.attribute<std::string>("shared_name"), kNoTensor};
      return;
    }
    const auto handle = handles_.find(node.inputs[0]);
    const std::string where = "node " + in_quotes(node.name) + " (" + node.spelling + "): ";
    if (handle == handles_.end()) throw sw::Error(where + "it is not known which variable it means");
    if (assigns) {
      variables_[handle->second] = node.inputs[1];
    } else if (variables_.contains(handle->second)) {
      copy(variables_[handle->second], node.outputs[0], node, nodes);
    } else {
      throw sw::Error(where + "variable " + in_quotes(std::get<1>(handle->second)) + " has no value yet");
    }
  }

  /// A body takes the operands that are not handles, and then the value of each variable. Gives what its
  /// subgraph is to be called with.
  Tensors open_body(SourceBody& body, const Tensors& operands) {
    Tensors arguments;
    for (const int tensor : operands) {
      if (tensor == kNoTensor) damaged("a loop or a branch lacks an operand");
      arguments.push_back(handles_.contains(tensor) ? tensor : body.inputs.emplace_back(like(tensor)));
    }
    for (auto& [key, tensor] : variables_) tensor = body.inputs.emplace_back(like(tensor));
    return arguments;
  }

  /// The tensors that are not handles, and then the current values of the variables that `known` has.
  Tensors with_variables(Tensors tensors, const std::map<Key, int>& known) const {
    std::erase_if(tensors, [&](int tensor) { return handles_.contains(tensor); });
    for (const auto& [key, unused] : known) tensors.push_back(variables_.at(key));
    for (const int tensor : tensors) expect_real(tensor);
    return tensors;
  }

  /// A variable that no body changes keeps its tensor.
  void close_node(SourceNode& node, std::map<Key, int> outer, Nodes& nodes) {
    size_t from_back = outer.size();
    for (auto& [key, tensor] : outer) {
      const bool is_changed = std::ranges::any_of(node.bodies, [&](const SourceBody& body) {
        return *(body.outputs.end() - from_back) != *(body.inputs.end() - from_back);
      });
      node.outputs.push_back(is_changed ? tensor = like(tensor, "/updated") : kNoTensor);
      --from_back;
    }
    variables_ = std::move(outer);
    nodes.push_back(std::move(node));
  }

  int condition_of(const SourceNode& node, const Tensors& arguments, Nodes& nodes) {
    const Tensors results = call(node, "cond_subgraph_index", arguments, nodes);
    if (results.size() != 1) damaged("the condition of node " + in_quotes(node.name) + " is not one tensor");
    return results[0];
  }

  /// As in ONNX, the condition is computed once before the loop, and then at the end of each trip.
  void add_loop(SourceNode node, Nodes& nodes) {
    const Tensors operands = node.inputs;
    expect_counts(node, operands.size(), operands.size());
    const int starts = condition_of(node, operands, nodes);
    const std::map<Key, int> outer = variables_;
    node.op = "Loop";
    node.inputs = with_variables(operands, outer);
    node.inputs.insert(node.inputs.begin(), starts);
    SourceBody& body = node.bodies.emplace_back();
    const Tensors arguments = open_body(body, operands);
    const Tensors results = call(node, "body_subgraph_index", arguments, body.nodes);
    const int goes_on = condition_of(node, results, body.nodes);
    body.outputs = with_variables(results, outer);
    body.outputs.insert(body.outputs.begin(), goes_on);
    for (size_t place = 0; place < operands.size(); ++place) {
      if (!handles_.contains(operands[place]) && !handles_.contains(results[place])) continue;
      if (results[place] != operands[place]) refuse(node, "that changes a handle");
      handles_[node.outputs[place]] = handles_[operands[place]];
    }
    node.outputs = with_variables(node.outputs, {});
    close_node(node, outer, nodes);
  }

  void add_branch(SourceNode node, Nodes& nodes) {
    expect_counts(node, std::max<size_t>(node.inputs.size(), 1), node.outputs.size());
    const Tensors operands(node.inputs.begin() + 1, node.inputs.end());
    const std::map<Key, int> outer = variables_;
    node.op = "Branch";
    node.inputs = with_variables(node.inputs, outer);
    for (const char* option : {"then_subgraph_index", "else_subgraph_index"}) {
      variables_ = outer;
      SourceBody& body = node.bodies.emplace_back();
      const Tensors results = call(node, option, open_body(body, operands), body.nodes);
      expect_counts(node, node.inputs.size(), results.size());
      body.outputs = with_variables(results, outer);
      if (body.outputs.size() != results.size() + outer.size()) refuse(node, "that gives a handle");
    }
    close_node(node, outer, nodes);
  }

  const std::function<const Subgraph&(int64_t)>& subgraph_;
  std::vector<TfliteTensor> tensors_;
  std::vector<int64_t> calls_;
  std::set<int64_t> expanded_;
  size_t copied_ = 0;
  std::map<int, Key> handles_;
  std::map<Key, int> variables_;  // the tensor that each holds now
  std::map<int, Key> firsts_;     // by the tensor that it holds as a run begins
  std::map<int, int> imaginary_parts_;
};

}  // namespace

SourceGraph link_subgraphs(const std::function<const Subgraph&(int64_t)>& subgraph, int64_t main) {
  return Linker(subgraph).link(main);
}

}  // namespace shapewright::convert
