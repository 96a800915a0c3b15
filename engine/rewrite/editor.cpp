#include "engine/rewrite/editor.h"

#include <algorithm>

#include "engine/ir/order.h"

namespace shapewright {
namespace {

/// Gives `node` the operation, and returns the one that it had.
Operation exchange(Node& node, Operation operation) {
  Operation old{std::move(node.op), node.inputs, std::move(node.attributes), std::move(node.domain)};
  node.op = std::move(operation.op);
  node.domain = std::move(operation.domain);
  node.attributes = std::move(operation.attributes);
  set_inputs(node, operation.inputs);
  return old;
}

/// The region of a node that taught a fact. It has an output, which remembers that even after an erase.
const Region& home_of(const Node& node) {
  return *(*std::ranges::find_if(node.outputs, [](const Value* output) {
            return output != nullptr;
          }))->region;
}

Operation constant_operation(Tensor tensor) {
  return {"Constant", {}, {{"value", std::make_shared<const Tensor>(std::move(tensor))}}};
}

std::string key_of(const Tensor& tensor) {
  std::string key = std::to_string(static_cast<int>(tensor.element));
  for (const int64_t dim : tensor.dims) key += "," + std::to_string(dim);
  return key.append(":").append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
}

/// `const_0_m1` for [0, -1]: a reader of the graph sees the values, and the name does not depend on order.
std::string name_of(const Tensor& tensor) {
  constexpr int64_t kMostShown = 8;
  std::string name = "const";
  if (tensor.element != ElementType::int64) name += "_" + to_string(tensor.element);
  if (tensor.dims.size() != 1) name += "_rank" + std::to_string(tensor.dims.size());
  for (int64_t index = 0; !is_float(tensor.element) && index < std::min(tensor.size(), kMostShown); ++index) {
    const int64_t value = tensor.integer(index);
    name += value == kInt64Max ? "_max" : value == kInt64Min ? "_min" : "_" + std::to_string(value);
  }
  std::ranges::replace(name, '-', 'm');
  return name;
}

}  // namespace

Editor::Editor(Analysis& analysis, bool keep_checks) : analysis_(analysis) {
  if (!keep_checks) return;
  std::unordered_set<const Scope*> seen;
  for (const Node* node : nodes()) {
    const Scope* scope = analysis.scope(*node->region);
    for (const Fact& fact : seen.insert(scope).second ? scope->facts() : std::span<const Fact>{}) {
      const Node* owner = analysis.owner(fact).node;
      if (analysis.owner(fact).kind != FactOwner::success) continue;
      // A node of a function's instance is gone by now, and its call stands for it.
      for (; owner; owner = home_of(*owner).parent) kept_.insert(owner);
    }
  }
  std::erase_if(kept_, [](const Node* node) { return !node->region; });
}

std::vector<Node*> Editor::nodes() const {
  std::vector<Node*> found;
  for_each_node(*model().graph, [&](Node& node) {
    if (analysis_.scope(*node.region)) found.push_back(&node);
  });
  return found;
}

bool Editor::replace(Node& node, Operation operation) {
  Value& output = *node.outputs[0];
  Type type = std::move(output.type);
  std::optional<Contents> contents = std::move(output.contents);
  Operation old = exchange(node, std::move(operation));
  analysis_.update(node);
  Scope& scope = *analysis_.scope(*node.region);
  const bool keeps_static_dims =
      !type.shape ||
      (output.type.shape && std::ranges::equal(*type.shape, *output.type.shape, [&](Expr was, Expr is) {
         return !was.is_constant() || scope.proves(eq(was, is));
       }));
  if (!keeps_static_dims) exchange(node, std::move(old));
  // It is the same tensor as before, and later values speak of it in these symbols.
  output.type = std::move(type);
  output.contents = std::move(contents);
  return keeps_static_dims;
}

void Editor::restore(Node& node, Operation operation) { exchange(node, std::move(operation)); }

void Editor::bypass(Node& node, Value& value) {
  exchange(node, {"Identity", {&value}});
  // The name of a region's output is part of its interface, so that use stays with the Identity.
  for (const Use use : std::vector(node.outputs[0]->uses)) {
    if (use.node != use.node->region->exit) set_input(*use.node, use.index, &value);
  }
}

void Editor::fold(Value& value, Tensor tensor) {
  if (!is_output(value)) return replace_uses(value, constant(std::move(tensor)));
  Node& producer = *value.producer;
  Node& node = model().new_node(*producer.region, &producer, "");
  *std::ranges::find(producer.outputs, &value) = nullptr;
  if (producer.outputs.size() > 1) {  // the others may still be needed, and they cannot be left out
    Value& unused = model().new_value(*producer.region, model().unique_name(value.name));
    unused.producer = &producer;
    unused.type = value.type;
    *std::ranges::find(producer.outputs, nullptr) = &unused;
  }
  node.outputs = {&value};
  value.producer = &node;
  exchange(node, constant_operation(std::move(tensor)));
  analysis_.update(node);
}

Value& Editor::insert(Node& before, Operation operation) {
  Node& node = model().new_node(*before.region, &before, "");
  Value& output = model().new_output(node, model().unique_name("shape_" + operation.op));
  exchange(node, std::move(operation));
  analysis_.update(node);
  return output;
}

Value& Editor::constant(Tensor tensor) {
  Value*& value = constants_[key_of(tensor)];
  if (value) return *value;
  Region& graph = *model().graph;
  const std::string name = model().unique_name(name_of(tensor));
  if (model().ir_version < 4) {  // an initializer would have to be an input too
    Node& node = model().new_node(graph, graph.nodes.front(), "");
    value = &model().new_output(node, name);
    exchange(node, constant_operation(std::move(tensor)));
    analysis_.update(node);
  } else {
    value = graph.initializers.emplace_back(&model().new_value(graph, name));
    value->initializer = std::make_shared<const Tensor>(std::move(tensor));
    Analysis::adopt_constant(*value, value->initializer);
  }
  return *value;
}

Value& Editor::integers(std::span<const int64_t> values, ElementType element) {
  return constant(make_integer_tensor(element, {std::ssize(values)}, values));
}

std::vector<Node*> Editor::dead_code() const {
  return dead_nodes(model(), *model().graph, std::vector(kept_.begin(), kept_.end()));
}

void Editor::remove_dead_code() {
  for (Node* node : dead_code()) {
    if (node->region) erase_node(*node);
  }
  std::erase_if(constants_, [](const auto& entry) { return entry.second->uses.empty(); });
  remove_unused_initializers(*model().graph);
}

void Editor::remove_unused_initializers(Region& region) {
  const std::unordered_set<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  std::erase_if(region.initializers,
                [&](const Value* value) { return value->uses.empty() && !inputs.contains(value); });
  for (const Node* node : region.nodes) {
    for (Region* inner : node->regions()) remove_unused_initializers(*inner);
  }
}

void Editor::count_step(std::string_view name, size_t times) {
  if (times > 0) steps_[std::string(name)] += times;
}

}  // namespace shapewright
