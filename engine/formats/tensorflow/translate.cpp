// Walks a SourceGraph, and builds the graph of ONNX ops that computes the same.
#include <algorithm>

#include "engine/formats/tensorflow/translation.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

/// The nodes that the outputs need or wait for, each after those that it reads, unless `cycle` is set.
std::vector<SourceNode*> needed_nodes(const SourceGraph& source, SourceBody& body, const SourceNode*& cycle) {
  std::unordered_map<int, SourceNode*> producers;
  for (SourceNode& node : body.nodes) {
    for (const int tensor : node.outputs) {
      if (tensor == kNoTensor) continue;
      if (producers[tensor])
        throw sw::Error("two nodes give tensor " + in_quotes(source.tensors[tensor].name));
      producers[tensor] = &node;
    }
  }
  SourceNode exit{"", "", "", body.outputs};
  std::vector<SourceNode*> roots{&exit};
  for (SourceNode& node : body.nodes) {
    // The other ops that we know have no effect, and TensorFlow's optimizer does not run them either.
    if (node.is_awaited && (is_check(node.op) || !can_convert(node))) roots.push_back(&node);
  }
  std::unordered_map<const SourceNode*, bool> is_done;
  std::vector<SourceNode*> order;
  std::vector<std::pair<SourceNode*, size_t>> path;
  const auto enter = [&](SourceNode* node) {
    const auto [entry, is_new] = is_done.try_emplace(node, false);
    if (is_new) path.emplace_back(node, 0);
    if (!is_new && !entry->second) cycle = node;
  };
  for (SourceNode* root : roots) {
    for (enter(root); !path.empty();) {
      const auto [node, next] = path.back();
      if (next == node->inputs.size()) {
        is_done[node] = true;
        if (node != &exit) order.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (const auto found = producers.find(node->inputs[next]); found != producers.end())
        enter(found->second);
    }
  }
  return order;
}

struct Faults {
  std::map<std::string, std::vector<std::string>> unknown;  // the names of the nodes, by op
  std::optional<std::string> cycle;
};

/// Leaves a body, and those within, with the nodes that are needed, in order.
void arrange(const SourceGraph& source, SourceBody& body, Faults& faults) {
  const SourceNode* cycle = nullptr;
  const std::vector<SourceNode*> needed = needed_nodes(source, body, cycle);
  if (cycle) faults.cycle = cycle->name;
  std::vector<SourceNode> nodes;
  for (SourceNode* node : needed) {
    if (!can_convert(*node)) faults.unknown[node->spelling].push_back(node->name);
    for (SourceBody& inner : node->bodies) arrange(source, inner, faults);
    nodes.push_back(std::move(*node));
  }
  body.nodes = std::move(nodes);
}

void refuse(const Faults& faults) {
  const auto& [unknown, cycle] = faults;
  if (unknown.empty() && cycle) throw sw::Error("node " + in_quotes(*cycle) + " depends on itself");
  if (unknown.empty()) return;
  std::string message = "cannot convert these ops:";
  for (const auto& [spelling, uses] : unknown) {
    message += "\n  " + spelling + ", at node " + in_quotes(uses.front());
    if (uses.size() > 1) message += " and " + std::to_string(uses.size() - 1) + " more";
  }
  if (unknown.contains("VariableV2") || unknown.contains("VarHandleOp"))
    message += "\nThe graph has variables: freeze it first.";
  throw sw::Error(message);
}

/// A node without a name is called as its result is.
void name_nodes(const SourceGraph& source, SourceBody& body) {
  for (SourceNode& node : body.nodes) {
    if (node.name.empty() && !node.outputs.empty() && node.outputs[0] != kNoTensor)
      node.name = source.tensors[node.outputs[0]].name;
    for (SourceBody& inner : node.bodies) name_nodes(source, inner);
  }
}

/// TFLite's names may be empty or occur twice. The inputs and outputs have the first choice.
std::unordered_set<std::string> make_names_unique(SourceGraph& source) {
  std::unordered_set<std::string> names;
  std::vector<bool> is_named(source.tensors.size());
  const auto name = [&](size_t tensor) {
    if (is_named[tensor]) return;
    is_named[tensor] = true;
    std::string& text = source.tensors[tensor].name;
    if (text.empty()) text = "tensor_" + std::to_string(tensor);
    while (!names.insert(text).second) text += "_" + std::to_string(tensor);
  };
  std::ranges::for_each(source.inputs, name);
  std::ranges::for_each(source.outputs, name);
  for (const SourceGraph::State& state : source.states) {
    name(state.first);
    for (std::string& text = source.tensors[state.first].name; !names.insert(text + kNextState).second;) {
      while (!names.insert(text += "_").second) continue;
    }
  }
  for (size_t tensor = 0; tensor < source.tensors.size(); ++tensor) name(tensor);
  name_nodes(source, source);
  return names;
}

/// An input's type is the cheapest check of all, and every runtime makes it.
void narrow_input(SourceGraph& source, const SourceNode& node) {
  const auto* dims = node.attribute<Integers>("shape");
  if (!dims || node.inputs.empty() || std::ranges::count(source.inputs, node.inputs[0]) == 0) return;
  std::optional<Integers>& declared = source.tensors[node.inputs[0]].dims;
  if (!declared) declared = *dims;
  for (size_t axis = 0; declared->size() == dims->size() && axis < dims->size(); ++axis) {
    if ((*declared)[axis] < 0) (*declared)[axis] = (*dims)[axis];
  }
}

/// Quantisation to 16 or 4 bits, and in blocks, came with opset 21.
int64_t opset_for(const SourceGraph& source) {
  const auto is_recent = [](const SourceTensor& tensor) {
    const size_t bits = element_bits(tensor.element);
    return tensor.quantization && (bits == 16 || tensor.element == kInt4 || tensor.element == kUint4 ||
                                   tensor.quantization->block != 0);
  };
  return std::ranges::any_of(source.tensors, is_recent) ? 21 : 18;
}

sw::Graph graph_of_inputs(const SourceGraph& source, const std::vector<std::string>& shapes) {
  sw::Graph graph({.opset = opset_for(source)});
  for (const int index : source.inputs) {
    const SourceTensor& input = source.tensors[index];
    if (input.element == sw::ElementType::unknown)
      throw sw::Error("cannot convert the type of input " + in_quotes(input.name));
    if (input.dims) {
      graph.input(input.name, input.element, {input.dims->begin(), input.dims->end()});
    } else {
      graph.input(input.name, input.element);
    }
  }
  return shapes.empty() ? graph : sw::Graph::from_bytes(graph.to_bytes(), {.shapes = shapes});
}

}  // namespace

Import translate(SourceGraph source, const std::vector<std::string>& shapes) {
  if (source.outputs.empty()) throw sw::Error("the graph has no outputs; the file may be truncated");
  std::unordered_set<std::string> names = make_names_unique(source);
  const size_t outputs = source.outputs.size();
  std::vector<sw::Tensor> states;
  // The state is built as an input, so that nothing rests on its first value.
  for (const auto& [first, next] : source.states) {
    states.push_back(source.tensors[first].data.value());
    source.tensors[first].dims = states.back().dims;
    source.inputs.push_back(first);
    source.outputs.push_back(next);
  }
  Faults faults;
  arrange(source, source, faults);
  refuse(faults);
  for (const SourceNode& node : source.nodes) {
    if (node.op == "EnsureShape") narrow_input(source, node);
  }
  Builder to(graph_of_inputs(source, shapes), std::move(names));
  std::vector<Operand> inputs;
  for (const sw::Value& input : to.graph().inputs()) inputs.push_back({input});
  const Values results = Translation(source, to).run(source, std::move(inputs));
  for (size_t index = 0; index < outputs; ++index)
    to.graph().output(results[index], source.tensors[source.outputs[index]].name);
  for (size_t index = 0; index < states.size(); ++index) {
    const std::string name = source.tensors[source.states[index].first].name + kNextState;
    to.graph().add({"Identity", {results[outputs + index]}, {}, {{name}}});
  }
  const auto is_quantised = [](const SourceTensor& tensor) { return tensor.quantization && !tensor.data; };
  return {to.graph(), std::move(states), std::ranges::any_of(source.tensors, is_quantised)};
}

}  // namespace shapewright::convert
