#include "engine/ir/inline.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/ir/error.h"
#include "engine/ir/values.h"

namespace shapewright {
namespace {

/// Counts without copying, so that calls which multiply are found before they fill memory.
class CallCounter {
 public:
  explicit CallCounter(const Model& model) : model_(model) {}

  /// The nodes that the calls in `region` expand to, or some number past the limit.
  size_t added_nodes(const Region& region, int depth) {
    size_t count = 0;
    for_each_node(region, [&](const Node& node) {
      if (const Function* callee = model_.callee(node)) count += size_of(*callee, depth + 1);
    });
    return std::min(count, kMostInstantiatedNodes + 1);
  }

 private:
  /// Recursion and depth count for nothing here: inference refuses them where it meets them.
  size_t size_of(const Function& function, int depth) {
    if (depth > kDeepestCall) return 0;
    if (const auto [known, is_new] = sizes_.try_emplace(&function); !is_new) return known->second;
    size_t count = added_nodes(*function.body, depth);
    for_each_node(*function.body, [&](const Node&) { ++count; });
    return sizes_[&function] = count;
  }

  const Model& model_;
  std::unordered_map<const Function*, size_t> sizes_;
};

class Instantiation {
 public:
  Instantiation(Model& model, Node& call, const Function* function)
      : model_(model), call_(call), function_(function) {}

  Region& run() {
    const Region& body = *function_->body;
    if (call_.inputs.size() > body.inputs.size() || call_.outputs.size() > body.outputs().size()) {
      throw Error(describe(call_) + ": it has more inputs or outputs than its function");
    }
    for (size_t index = 0; index < body.inputs.size(); ++index)
      copies_[body.inputs[index]] = call_.input(index);
    return copy(body, call_, false);
  }

  std::vector<Value*> append(const Region& body, std::span<Value* const> inputs, Region& target) {
    for (size_t index = 0; index < inputs.size(); ++index) copies_[body.inputs[index]] = inputs[index];
    for (const Value* value : body.initializers)
      target.initializers.push_back(&copy(*value, model_.new_value(target, value->name)));
    for (const Node* node : body.nodes) {
      copy(*node, target);
      for (Value* output : target.nodes.back()->outputs) {
        if (output) output->annotation = {};
      }
    }
    std::vector<Value*> results;
    for (Value* output : body.outputs()) results.push_back(copy_of(output));
    return results;
  }

 private:
  /// A graph that the call passes as an attribute may use the caller's values, which have no copy.
  Value* copy_of(Value* value) const {
    const auto found = copies_.find(value);
    return found == copies_.end() ? value : found->second;
  }

  Value& copy(const Value& value, Value& target) {
    target.initializer = value.initializer;
    target.annotation = value.annotation;
    target.unparsed = value.unparsed;
    return *(copies_[&value] = &target);
  }

  Region& copy(const Region& region, Node& parent, bool with_inputs) {
    Region& result = model_.new_region(&parent);
    result.name = region.name;
    result.unparsed = region.unparsed;
    for (const Value* input : with_inputs ? region.inputs : std::vector<Value*>{}) {
      result.inputs.push_back(&copy(*input, model_.new_value(result, input->name)));
    }
    for (Value* value : region.initializers) {
      const bool is_input = std::ranges::count(region.inputs, value) > 0;
      result.initializers.push_back(is_input ? copy_of(value)
                                             : &copy(*value, model_.new_value(result, value->name)));
    }
    for (const Node* node : region.nodes) copy(*node, result);
    for (Value* output : region.outputs()) add_input(*result.exit, copy_of(output));
    return result;
  }

  void copy(const Node& node, Region& region) {
    Node& result = model_.new_node(region, nullptr, node.op, node.domain);
    result.name = node.name.empty() ? "" : (call_.name.empty() ? call_.op : call_.name) + "/" + node.name;
    result.overload = node.overload;
    result.custom = node.custom;
    result.is_opaque = node.is_opaque;
    result.unparsed = node.unparsed;
    for (Value* input : node.inputs) add_input(result, copy_of(input));
    for (const Attribute& attribute : node.attributes) {
      const Attribute* source = attribute.reference.empty() ? &attribute : argument(attribute.reference);
      if (!source) continue;
      Attribute filled = *source;
      filled.name = attribute.name;
      if (auto* one = std::get_if<Region*>(&filled.data)) *one = &copy(**one, result, true);
      if (auto* many = std::get_if<std::vector<Region*>>(&filled.data)) {
        for (Region*& each : *many) each = &copy(*each, result, true);
      }
      result.attributes.push_back(std::move(filled));
    }
    for (const Value* output : node.outputs) {
      if (output) {
        copy(*output, model_.new_output(result, output->name));
      } else {
        result.outputs.push_back(nullptr);
      }
    }
  }

  const Attribute* argument(const std::string& name) const {
    if (const Attribute* given = call_.find_attribute(name)) return given;
    if (!function_) return nullptr;
    const auto fallback = std::ranges::find(function_->defaults, name, &Attribute::name);
    return fallback == function_->defaults.end() ? nullptr : &*fallback;
  }

  Model& model_;
  Node& call_;
  const Function* function_;  // null where a region is copied within its graph
  std::unordered_map<const Value*, Value*> copies_;
};

void rename_clashes(Model& model, const Region& region) {
  for_each_value(region, [&](Value& value) {
    if (model.is_shared(value.name)) value.name = model.unique_name(value.name);
  });
}

/// Makes `output`, an output of `node`, the result of whatever gives `source`.
void take_over(Model& model, Node& node, Value& output, Value& source, bool source_is_free) {
  Node* producer = source.producer;
  if (source_is_free) {
    replace_uses(source, output);
    *std::ranges::find(producer->outputs, &source) = &output;
    if (!output.constant) output.constant = source.constant;
  } else {
    producer = &model.new_node(*node.region, &node, "Identity");
    add_input(*producer, &source);
    producer->outputs.push_back(&output);
  }
  output.producer = producer;
}

}  // namespace

Region& instantiate(Model& model, Node& call) { return Instantiation(model, call, model.callee(call)).run(); }

std::vector<Value*> append_copy(Model& model, const Region& body, std::span<Value* const> inputs,
                                Region& target) {
  return Instantiation(model, *body.parent, nullptr).append(body, inputs, target);
}

void discard(Region& region) {
  set_inputs(*region.exit, {});
  while (!region.nodes.empty()) erase_node(*region.nodes.back());
}

void dissolve(Model& model, Node& node, Region& region) {
  rename_clashes(model, region);
  Region& outer = *node.region;
  std::vector<bool> is_own;
  for (const Value* source : region.outputs())
    is_own.push_back(source && source->producer && source->region == &region);
  while (!region.nodes.empty()) move_node(*region.nodes.front(), outer, &node);
  for (Value* value : std::exchange(region.initializers, {})) {
    value->region = &outer;
    outer.initializers.push_back(value);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (!node.outputs[index]) continue;
    Value* source = region.exit->input(index);
    if (!source)
      throw Error(describe(node) + ": nothing gives its output '" + printable(node.outputs[index]->name) +
                  "'");
    const bool taken = std::ranges::count(node.outputs, source) > 0;
    take_over(model, node, *node.outputs[index], *source, is_own[index] && !taken);
  }
  set_inputs(*region.exit, {});
  node.outputs.clear();
  erase_node(node);
}

void inline_call(Model& model, Node& call) {
  for (const Opset& opset : model.callee(call)->opsets) {
    if (model.opset(opset.domain) == 0) model.opsets.push_back(opset);
  }
  dissolve(model, call, instantiate(model, call));
}

void check_call_expansion(const Model& model) {
  if (!model.functions.empty() && CallCounter(model).added_nodes(*model.graph, 0) > kMostInstantiatedNodes)
    throw Error("the calls expand to more than " + std::to_string(kMostInstantiatedNodes) + " nodes");
}

size_t inline_calls(Model& model, const std::function<bool(const Function&)>& wanted) {
  // Inference has made instances of its own, which must not count twice.
  const size_t most_nodes = model.node_ids() + kMostInstantiatedNodes;
  size_t count = 0;
  for (int depth = 0; depth < kDeepestCall && !model.functions.empty(); ++depth) {
    std::vector<Node*> calls;
    for_each_node(*model.graph, [&](Node& node) {
      if (const Function* callee = model.callee(node); callee && wanted(*callee)) calls.push_back(&node);
    });
    if (calls.empty()) break;
    for (Node* call : calls) {
      if (model.node_ids() > most_nodes) return count;
      if (!call->region) continue;
      inline_call(model, *call);
      ++count;
    }
  }
  return count;
}

}  // namespace shapewright
