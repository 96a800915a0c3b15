#include "engine/adapt/node_writer.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "engine/analysis/analysis.h"
#include "engine/ir/order.h"
#include "engine/ir/values.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright {
namespace {

void remove_unused_initializers(Region& region, bool inputs_are_weights) {
  const auto is_unused = [](const Value* value) {
    return value->initializer && value->uses.empty() && !value->is_pinned;
  };
  if (inputs_are_weights) std::erase_if(region.inputs, is_unused);
  const std::unordered_set<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  std::erase_if(region.initializers,
                [&](const Value* value) { return is_unused(value) && !inputs.contains(value); });
  for (const Node* node : region.nodes) {
    for (Region* inner : node->regions()) remove_unused_initializers(*inner, false);
  }
}

}  // namespace

Value* NodeWriter::add(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  Region& region = *before_.region;
  const bool is_exit = &before_ == region.exit;
  const Value* named = is_exit || before_.outputs.empty() ? nullptr : before_.outputs[0];
  const std::string name = model_.unique_name((named ? named->name + "_" : "") + op);
  Node& node = model_.new_node(region, is_exit ? nullptr : &before_, std::move(op));
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  set_inputs(node, inputs);
  node.attributes = std::move(attributes);
  return &model_.new_output(node, name);
}

Value* NodeWriter::constant(Tensor tensor) {
  auto data = std::make_shared<const Tensor>(std::move(tensor));
  Value* value = add("Constant", {}, {{"value", data}});
  Analysis::adopt_constant(*value, std::move(data));
  return value;
}

Value* NodeWriter::integers(const std::vector<int64_t>& values) {
  return constant(make_integer_tensor(ElementType::int64, {std::ssize(values)}, values));
}

Value* NodeWriter::integer(int64_t value) {
  return constant(make_integer_tensor(ElementType::int64, {}, {&value, 1}));
}

Value* NodeWriter::number(ElementType type, double value) {
  const Tensor exact = make_tensor(ElementType::float64, {}, std::as_bytes(std::span(&value, 1)));
  return constant(terms::converted(exact, type));
}

Value* NodeWriter::cast(Value* value, ElementType type) {
  Value* result = add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
  result->type = Type::tensor(type, value->type.shape);
  return result;
}

void set_attribute(Node& node, const std::string& name, Attribute::Data data) {
  erase_attribute(node, name);
  node.attributes.push_back({name, std::move(data)});
}

void erase_attribute(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

void become(Node& node, std::string op, Value& operand) {
  node.op = std::move(op);
  node.domain.clear();
  node.attributes.clear();
  set_inputs(node, std::array{&operand});
}

void put_input(Node& node, size_t index, Value* value) {
  while (node.inputs.size() <= index) add_input(node, nullptr);
  set_input(node, index, value);
}

Tensor picked(const Tensor& data, size_t axis, std::span<const int64_t> kept) {
  std::vector<int64_t> dims = data.dims;
  dims[axis] = std::ssize(kept);
  std::vector<std::byte> bytes;
  const auto blocks = static_cast<size_t>(std::accumulate(
      dims.begin(), dims.begin() + static_cast<ptrdiff_t>(axis), int64_t{1}, std::multiplies()));
  for (size_t block = 0; block < blocks; ++block) {
    const auto extent = static_cast<size_t>(data.dims[axis]);
    const size_t run = data.bytes.size() / blocks / extent;
    for (const int64_t index : kept)
      std::ranges::copy(data.bytes.subspan((block * extent + index) * run, run), std::back_inserter(bytes));
  }
  return make_tensor(data.element, std::move(dims), bytes);
}

void forget_sizes(Value& value) {
  if (value.annotation.dims) value.annotation.dims.emplace(value.annotation.dims->size());
}

void remove_unused(Model& model) {
  std::vector<const Node*> pinned;
  for_each_value(*model.graph, [&](const Value& value) {
    if (value.is_pinned && value.producer) pinned.push_back(value.producer);
  });
  for (Node* node : dead_nodes(model, *model.graph, pinned)) {
    if (node->region) erase_node(*node);
  }
  // Before IR version 4 every initializer is an input too, though no caller can give it.
  remove_unused_initializers(*model.graph, model.ir_version < 4);
}

}  // namespace shapewright
