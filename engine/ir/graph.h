// The dataflow graph: nodes and values in nested regions.
//
// A Model owns all of them and never moves or frees one, so pointers stay valid while it lives. A node in
// a nested region refers to values of the enclosing regions directly. Edges change only through the
// functions at the end of this file, which keep the use lists current.
#pragma once

#include <list>
#include <string_view>
#include <variant>

#include "engine/ir/tensor.h"
#include "engine/ir/type.h"

namespace shapewright {

struct CustomOp;
struct Node;
struct Region;

/// The domain of the ops that only this engine knows.
inline constexpr std::string_view kOwnDomain = "shapewright";

struct Use {
  Node* node;
  uint32_t index;  // into node->inputs
};

struct Value {
  uint32_t id = 0;  // dense within the model
  std::string name;
  Region* region = nullptr;
  Node* producer = nullptr;  // null for a region's input or initializer
  std::vector<Use> uses;
  /// The stored data of an initializer. If the value is also an input, it may be only a default.
  std::shared_ptr<const Tensor> initializer;
  std::shared_ptr<const SparseTensor> sparse;  // how the file stores `initializer`, if not densely
  Annotation annotation;
  std::string unparsed;  // of the annotation's record: its doc string, its metadata
  /// Whether a part of the file that passes through as bytes names it, so that it must stay, under its name.
  bool is_pinned = false;
  /// Whether the file's training step gives this initializer new data, so that it is no constant.
  bool is_trained = false;

  // Results of inference.
  Type type;
  std::optional<Contents> contents;
  std::shared_ptr<const Tensor> constant;  // the data, if stored in the file and the same in every run
};

struct Attribute {
  /// `monostate` is a reference, or a kind that lives in `unparsed`. Expressions occur only in kOwnDomain.
  using Data = std::variant<std::monostate, int64_t, float, std::string, std::shared_ptr<const Tensor>,
                            Region*, Annotation, std::vector<int64_t>, std::vector<float>,
                            std::vector<std::string>, std::vector<Region*>, std::vector<Expr>>;
  std::string name;
  Data data;
  /// In a function's body: the attribute of the call that supplies the data.
  std::string reference = {};
  /// ONNX's AttributeType, where `data` does not imply it.
  int32_t stated_kind = 0;
  std::string unparsed = {};
  /// How the file stores the tensor in `data`, if not densely.
  std::shared_ptr<const SparseTensor> sparse = {};
};

struct Node {
  uint32_t id = 0;  // dense within the model
  std::string op;
  std::string domain;  // empty for the default ONNX domain
  std::string name;
  std::string overload;
  std::vector<Value*> inputs;   // null for one that is left out
  std::vector<Value*> outputs;  // likewise
  std::vector<Attribute> attributes;
  std::string unparsed;
  Region* region = nullptr;  // null once erased
  std::list<Node*>::iterator position;
  std::vector<uint32_t> use_slots;  // where each input's use list has this node
  /// What the embedding program says that the op means. It counts only for an op that is not built in.
  const CustomOp* custom = nullptr;
  /// Whether it has a version or an attribute that we do not know, and so counts as an unknown op.
  bool is_opaque = false;

  /// Whether this is the op of that name in the default domain, as we know it.
  bool is(std::string_view name_of_op) const { return op == name_of_op && domain.empty() && !is_opaque; }
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  const Attribute* find_attribute(std::string_view attribute_name) const;
  /// The attribute's data, or null if it is absent or of another kind.
  template <class T>
  const T* attribute(std::string_view attribute_name) const {
    const Attribute* found = find_attribute(attribute_name);
    return found ? std::get_if<T>(&found->data) : nullptr;
  }
  /// The regions in the attributes.
  std::vector<Region*> regions() const {
    return attributes.empty() ? std::vector<Region*>() : find_regions();
  }

 private:
  std::vector<Region*> find_regions() const;
};

/// A graph, a branch, a loop's body or a function's body.
struct Region {
  uint32_t id = 0;  // dense within the model
  std::string name;
  Node* parent = nullptr;  // null for the main graph and for a function's body
  std::vector<Value*> inputs;
  std::vector<Value*> initializers;
  std::list<Node*> nodes;  // each after the producers of all that it and its regions use
  /// Not among `nodes`. Its inputs are the region's outputs, so being an output is a use like any other.
  Node* exit = nullptr;
  std::string unparsed;

  const std::vector<Value*>& outputs() const { return exit->inputs; }
};

/// `node '/attn/Reshape_3' (Reshape)`, or by its first output if it has no name.
std::string describe(const Node& node);

void add_input(Node& node, Value* value);
void set_input(Node& node, size_t index, Value* value);
void set_inputs(Node& node, std::span<Value* const> values);
void replace_uses(Value& old_value, Value& new_value);
/// Moves `node`, with its outputs, before `before`, or to the end of `region` if that is null.
void move_node(Node& node, Region& region, Node* before);
/// Takes `node` and the nodes of its regions out of the graph. Nothing may still use its outputs.
void erase_node(Node& node);

/// Whether the use is as an output of a region.
inline bool is_output(Use use) { return use.node == use.node->region->exit; }
/// Whether `value` is an output of some region.
bool is_output(const Value& value);

/// Calls `visit` on the nodes of `region` and of all regions in it, each node before those that it holds.
template <class Visit>
void for_each_node(const Region& region, const Visit& visit) {
  for (Node* node : region.nodes) {
    visit(*node);
    for (const Region* inner : node->regions()) for_each_node(*inner, visit);
  }
}

}  // namespace shapewright
