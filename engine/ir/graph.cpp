#include "engine/ir/graph.h"

#include <algorithm>

#include "engine/ir/error.h"

namespace shapewright {

const Attribute* Node::find_attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::vector<Region*> Node::find_regions() const {
  std::vector<Region*> found;
  for (const Attribute& entry : attributes) {
    if (const auto* one = std::get_if<Region*>(&entry.data)) found.push_back(*one);
    if (const auto* many = std::get_if<std::vector<Region*>>(&entry.data)) {
      found.insert(found.end(), many->begin(), many->end());
    }
  }
  return found;
}

std::string describe(const Node& node) {
  const std::string op = " (" + printable(node.op) + ")";
  if (!node.name.empty()) return "node '" + printable(node.name) + "'" + op;
  for (const Value* output : node.outputs) {
    if (output) return "node for '" + printable(output->name) + "'" + op;
  }
  return "unnamed node" + op;
}

void add_input(Node& node, Value* value) {
  node.inputs.push_back(nullptr);
  node.use_slots.push_back(0);
  set_input(node, node.inputs.size() - 1, value);
}

void set_input(Node& node, size_t index, Value* value) {
  if (Value* old = node.inputs[index]) {
    const Use last = old->uses.back();
    old->uses[node.use_slots[index]] = last;
    last.node->use_slots[last.index] = node.use_slots[index];
    old->uses.pop_back();
  }
  node.inputs[index] = value;
  if (!value) return;
  node.use_slots[index] = static_cast<uint32_t>(value->uses.size());
  value->uses.push_back({&node, static_cast<uint32_t>(index)});
}

void set_inputs(Node& node, std::span<Value* const> values) {
  for (size_t index = 0; index < node.inputs.size(); ++index) set_input(node, index, nullptr);
  node.inputs.clear();
  node.use_slots.clear();
  node.inputs.reserve(values.size());
  node.use_slots.reserve(values.size());
  for (Value* value : values) add_input(node, value);
}

void replace_uses(Value& old_value, Value& new_value) {
  if (&old_value == &new_value) return;
  while (!old_value.uses.empty())
    set_input(*old_value.uses.back().node, old_value.uses.back().index, &new_value);
}

void move_node(Node& node, Region& region, Node* before) {
  region.nodes.splice(before ? before->position : region.nodes.end(), node.region->nodes, node.position);
  node.region = &region;
  for (Value* output : node.outputs) {
    if (output) output->region = &region;
  }
}

void erase_node(Node& node) {
  for (Region* inner : node.regions()) {
    set_inputs(*inner->exit, {});
    while (!inner->nodes.empty()) erase_node(*inner->nodes.back());
  }
  set_inputs(node, {});
  node.region->nodes.erase(node.position);
  node.region = nullptr;
}

bool is_output(const Value& value) {
  return std::ranges::any_of(value.uses, [](Use use) { return is_output(use); });
}

}  // namespace shapewright
