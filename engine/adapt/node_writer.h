// Adds nodes to a graph in the form that an opset has them. It infers nothing.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

class NodeWriter {
 public:
  /// All goes before `before`, which may be the exit of its region.
  NodeWriter(Model& model, Node& before) : model_(model), before_(before) {}

  /// The one output of a new node. Null inputs at the end are left out.
  Value* add(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {});
  /// The output of a `Constant`. It has its data and its type.
  Value* constant(Tensor tensor);
  Value* integers(const std::vector<int64_t>& values);
  Value* integer(int64_t value);
  /// A scalar of any number type.
  Value* number(ElementType type, double value);
  Value* cast(Value* value, ElementType type);

 private:
  Model& model_;
  Node& before_;
};

/// Sets or adds it.
void set_attribute(Node& node, const std::string& name, Attribute::Data data);
void erase_attribute(Node& node, std::string_view name);
/// Makes the node that op of one operand, with the outputs that it has.
void become(Node& node, std::string op, Value& operand);
/// Sets input `index`, with any that are missing before it left out.
void put_input(Node& node, size_t index, Value* value);
/// `data` with only the indices along `axis` that `kept` lists. The elements must be whole bytes.
Tensor picked(const Tensor& data, size_t axis, std::span<const int64_t> kept);
/// Takes the sizes out of an annotation that no longer holds.
void forget_sizes(Value& value);
/// Takes out the nodes and initializers that no output needs.
void remove_unused(Model& model);

}  // namespace shapewright
