// Walks a SourceGraph, and builds the graph of ONNX ops that computes the same.
#include <algorithm>
#include <deque>
#include <ranges>

#include "engine/formats/tensorflow/layout.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

constexpr size_t kLongestSizeList = 64;

const Conversion* find_conversion(std::string_view op) {
  for (const auto table : {slicing_conversions, shaping_conversions, math_conversions, reduction_conversions,
                           image_conversions, checking_conversions}) {
    const auto found = std::ranges::find(table(), op, &Conversion::op);
    if (found != table().end()) return &*found;
  }
  return nullptr;
}

/// These give their first inputs back. `PlaceholderWithDefault` is taken at its default.
bool is_identity(std::string_view op) {
  constexpr std::string_view kOps[] = {"Identity", "IdentityN",       "StopGradient",
                                       "Snapshot", "PreventGradient", "PlaceholderWithDefault"};
  return std::ranges::count(kOps, op) > 0;
}

bool can_convert(std::string_view op) { return is_identity(op) || find_conversion(op); }

bool keeps_elements(std::string_view op) {
  return op == "Reshape" || op == "Squeeze" || op == "ExpandDims" || is_check(op);
}

/// Keras reshapes its biases and filters, which are still stored data then.
void follow_data(const Operand& source, Operand& result) {
  if (!source.data || source.data->element != result.value.element() || !result.value.has_shape()) return;
  sw::Tensor data = *source.data;
  data.dims.clear();
  for (const sw::Dim& dim : result.value.shape()) {
    if (!dim.constant()) return;
    data.dims.push_back(*dim.constant());
  }
  result.data = std::move(data);
}

/// The nodes that the outputs need or wait for, each after those that it reads, unless `cycle` is set.
std::vector<const SourceNode*> needed_nodes(const SourceGraph& source, const SourceNode*& cycle) {
  std::vector<const SourceNode*> producers(source.tensors.size());
  for (const SourceNode& node : source.nodes) {
    for (const int tensor : node.outputs) {
      if (tensor == kNoTensor) continue;
      if (producers[tensor])
        throw sw::Error("two nodes give tensor " + in_quotes(source.tensors[tensor].name));
      producers[tensor] = &node;
    }
  }
  const SourceNode exit{"", "", "", source.outputs};
  std::vector<const SourceNode*> roots{&exit};
  for (const SourceNode& node : source.nodes) {
    // The other ops that we know have no effect, and TensorFlow's optimizer does not run them either.
    if (node.is_awaited && (is_check(node.op) || !can_convert(node.op))) roots.push_back(&node);
  }
  std::unordered_map<const SourceNode*, bool> is_done;
  std::vector<const SourceNode*> order;
  std::vector<std::pair<const SourceNode*, size_t>> path;
  const auto enter = [&](const SourceNode* node) {
    const auto [entry, is_new] = is_done.try_emplace(node, false);
    if (is_new) path.emplace_back(node, 0);
    if (!is_new && !entry->second) cycle = node;
  };
  for (const SourceNode* root : roots) {
    for (enter(root); !path.empty();) {
      const auto [node, next] = path.back();
      if (next == node->inputs.size()) {
        is_done[node] = true;
        if (node != &exit) order.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (node->inputs[next] != kNoTensor && producers[node->inputs[next]])
        enter(producers[node->inputs[next]]);
    }
  }
  return order;
}

/// Those on whose elements an output depends. A runtime may skip a node of which only the shape is wanted.
std::unordered_set<int> tensors_read(const SourceGraph& source, const std::vector<const SourceNode*>& nodes) {
  constexpr std::string_view kMeasures[] = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"};
  std::unordered_set<int> read(source.outputs.begin(), source.outputs.end());
  for (const SourceNode* node : std::views::reverse(nodes)) {
    if (std::ranges::count(kMeasures, node->op) == 0 && std::ranges::any_of(node->outputs, [&](int tensor) {
          return tensor != kNoTensor && read.contains(tensor);
        }))
      read.insert(node->inputs.begin(), node->inputs.end());
  }
  return read;
}

void refuse_unknown_ops(const std::vector<const SourceNode*>& nodes) {
  std::map<std::string, std::vector<const SourceNode*>> unknown;
  for (const SourceNode* node : nodes) {
    if (!can_convert(node->op)) unknown[node->spelling].push_back(node);
  }
  if (unknown.empty()) return;
  std::string message = "cannot convert these ops:";
  for (const auto& [spelling, uses] : unknown) {
    message += "\n  " + spelling + ", at node " + in_quotes(uses.front()->name);
    if (uses.size() > 1) message += " and " + std::to_string(uses.size() - 1) + " more";
  }
  if (unknown.contains("VariableV2") || unknown.contains("VarHandleOp"))
    message += "\nThe graph has variables: freeze it first.";
  throw sw::Error(message);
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
  for (size_t tensor = 0; tensor < source.tensors.size(); ++tensor) name(tensor);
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
    return tensor.quantization && (bits == 16 || bits < 8 || tensor.quantization->block != 0);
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

class Translation {
 public:
  Translation(const SourceGraph& source, Builder builder) : source_(source), to_(std::move(builder)) {
    for (const SourceTensor& tensor : source.tensors)
      operands_.push_back(tensor.data ? &store_.emplace_back(Operand{{}, tensor.data, tensor.name})
                                      : nullptr);
    const Values inputs = to_.graph().inputs();
    for (size_t index = 0; index < inputs.size(); ++index)
      operands_[source.inputs[index]] = hold(inputs[index]);
  }

  void add(const SourceNode& node, bool is_read) try {
    to_.begin(node.name);
    Call call{to_, checks_, store_, node, {}, {}, {}, is_read};
    for (const int tensor : node.inputs)
      call.operands.push_back(tensor == kNoTensor ? nullptr : operand(tensor));
    for (const int tensor : node.outputs)
      call.results.push_back(tensor == kNoTensor ? nullptr : &source_.tensors[tensor]);
    // Stored weights stay integers until an op takes them, so that it can lay them out first.
    const bool is_deferred = node.op == "Dequantize" && call.operand(0).data;
    if (is_deferred) take_as_reals(call, false);
    const bool is_alias = is_deferred || is_identity(node.op);
    const Values results = is_alias ? Values{} : convert(call, *find_conversion(node.op));
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const int tensor = node.outputs[index];
      if (tensor == kNoTensor) continue;
      if (is_alias) {
        operands_[tensor] = &call.operand(index);
      } else if (index < results.size()) {
        to_.claim(results[index], source_.tensors[tensor].name);
        operands_[tensor] = hold(results[index]);
        if (keeps_elements(node.op)) follow_data(call.operand(0), *operands_[tensor]);
      } else {
        throw sw::Error("its output " + std::to_string(index) + " cannot be converted");
      }
    }
  } catch (const sw::Error& error) {
    throw sw::Error("node " + in_quotes(node.name) + " (" + node.spelling + "): " + error.what());
  }

  sw::Graph finish() {
    checks_.conclude();
    for (const int tensor : source_.outputs) {
      const std::string& name = source_.tensors[tensor].name;
      to_.begin(name);
      sw::Value value = Call{to_, checks_, store_}.value_of(*operand(tensor));
      // An input that is an output too has one name for both.
      if (checks_.has_any() && std::ranges::count(source_.inputs, tensor) == 0) {
        if (value.name() == name) value.set_name(name + "/unchecked");
        value = checks_.guarded(value);
      }
      to_.graph().output(value, name);
    }
    return to_.graph();
  }

 private:
  Operand* hold(const sw::Value& value) { return &store_.emplace_back(Operand{value}); }
  Operand* hold(sw::Tensor data) { return &store_.emplace_back(Operand{{}, std::move(data)}); }

  Operand* operand(int tensor) const {
    if (!operands_[tensor])
      throw sw::Error("nothing gives tensor " + in_quotes(source_.tensors[tensor].name));
    return operands_[tensor];
  }

  Values convert(Call& call, const Conversion& conversion) {
    call.target = conversion.target;
    if ((conversion.traits & kOfIntegers) == 0 || rescales(call))
      take_as_reals(call, call.node.op == "Quantize");
    const bool in_int64 = (conversion.traits & kOfSizes) != 0 && widen(call);
    const bool in_other_layout = !in_int64 && relay(call, (conversion.traits & kPointwise) != 0);
    Values results = conversion.convert(to_, call);
    for (size_t index = 0; sw::Value & result : results) {
      result = call.stored_result(result, index++);
      if (in_int64 && result.element() == sw::ElementType::int64) result = to_.narrowed(result);
      if (in_other_layout) result = to_.channels_last(result);
    }
    return results;
  }

  /// Whether an op that moves data cannot copy its quantised inputs as they are.
  bool rescales(const Call& call) const {
    if (call.results.empty() || !call.results[0] || call.node.op == "Cast") return false;
    const SourceTensor& result = *call.results[0];
    if (!result.quantization) return result.element == sw::ElementType::float32;
    return call.node.op == "ConcatV2" &&
           (!call.text("activation", "").empty() || std::ranges::any_of(call.node.inputs, [&](int tensor) {
             return tensor != kNoTensor && source_.tensors[tensor].quantization != result.quantization;
           }));
  }

  /// To most ops, integers of 32 bits or more are sizes, indices or a bias, whatever scale they carry.
  void take_as_reals(Call& call, bool even_wide) {
    for (size_t index = 0; index < call.operands.size(); ++index) {
      if (!call.has(index)) continue;
      const SourceTensor& tensor = source_.tensors[call.node.inputs[index]];
      if (tensor.quantization && (even_wide || element_bits(tensor.element) <= 16))
        call.operands[index] =
            call.hold({.integers = call.operands[index], .quantization = *tensor.quantization});
    }
  }

  /// Puts int64 in the place of the operands, if they are sizes, conditions and small int32 constants.
  bool widen(Call& call) {
    bool has_size = false;
    for (const Operand* given : call.operands) {
      if (!given) return false;
      const bool is_size = static_cast<bool>(to_.wide_form(given->value));
      const bool is_small = given->data && given->data->element == sw::ElementType::int32 &&
                            element_count(given->data->dims) <= kLongestSizeList;
      if (!is_size && !is_small && (!given->value || given->value.element() != sw::ElementType::boolean))
        return false;
      has_size = has_size || is_size;
    }
    for (size_t index = 0; has_size && index < call.operands.size(); ++index) {
      Operand*& given = call.operands[index];
      if (call.element(index) != sw::ElementType::int32) continue;
      given = given->data ? hold(sw::Tensor::of_integers(given->data->dims, given->data->integers()))
                          : hold(to_.wide_form(given->value));
    }
    return has_size;
  }

  const SourceGraph& source_;
  Builder to_;
  Checks checks_{to_};
  std::deque<Operand> store_;
  std::vector<Operand*> operands_;  // by tensor
};

}  // namespace

sw::Graph translate(SourceGraph source, const std::vector<std::string>& shapes) {
  if (source.outputs.empty()) throw sw::Error("the graph has no outputs; the file may be truncated");
  std::unordered_set<std::string> names = make_names_unique(source);
  const SourceNode* cycle = nullptr;
  const std::vector<const SourceNode*> nodes = needed_nodes(source, cycle);
  refuse_unknown_ops(nodes);
  if (cycle) throw sw::Error("node " + in_quotes(cycle->name) + " depends on itself");
  for (const SourceNode* node : nodes) {
    if (node->op == "EnsureShape") narrow_input(source, *node);
  }
  const std::unordered_set<int> read = tensors_read(source, nodes);
  Translation translation(source, Builder(graph_of_inputs(source, shapes), std::move(names)));
  for (const SourceNode* node : nodes)
    translation.add(*node, !node->outputs.empty() && read.contains(node->outputs[0]));
  return translation.finish();
}

}  // namespace shapewright::convert
