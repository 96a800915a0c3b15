// A graph: built op by op or read from a file, with each value's shape known at once.
//
// Graph, Node and Value are handles. A copy refers to the same thing, and any handle keeps its graph alive.
// One thread at a time may use a graph and its handles; a second one gets an Error. After any Error the
// graph is as it was.
#pragma once

#include <filesystem>

#include "shapewright/context.h"
#include "shapewright/slice.h"

namespace sw {

class Node;
struct Attribute;
struct NodeSpec;

namespace detail {
class Handle {
 public:
  /// False for a null handle, which stands for an operand that is left out.
  explicit operator bool() const { return state_ != nullptr; }
  bool operator==(const Handle& other) const { return state_ == other.state_ && target_ == other.target_; }
  size_t hash() const { return std::hash<void*>()(target_); }

 private:
  friend struct Access;
  std::shared_ptr<State> state_;
  void* target_ = nullptr;
};
}  // namespace detail

class SW_API Value : public detail::Handle {
 public:
  /// Small, and unique in the graph and its subgraphs: a key for the caller's tables.
  size_t id() const;
  std::string name() const;
  void set_name(const std::string& name) const;

  /// `unknown` for a sequence, an optional or a map.
  ElementType element() const;
  /// Whether it is a tensor whose rank is known.
  bool has_shape() const;
  /// Under all the facts so far. Throws Error, with the reason, unless `has_shape`.
  Shape shape() const;
  /// "float32[batch, 4]", "sequence<int64[?]>"
  std::string type() const;
  /// The elements of a small integer or bool tensor, row-major. Run-time data comes as symbols.
  std::optional<std::vector<Dim>> contents() const;
  /// The data, if the graph stores it and no run can change it.
  std::optional<Tensor> constant() const;

  /// Null for an input or a stored constant.
  Node producer() const;
  std::vector<Node> users() const;
  /// In a graph from `optimize`: the same tensor in the graph that was given. Null for a new one.
  Value origin() const;
};

class SW_API Node : public detail::Handle {
 public:
  /// "Slice", or outside ONNX's default domain "com.microsoft.Gelu".
  std::string op() const;
  std::string name() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  /// Without those of a kind that `Attribute` cannot hold.
  std::vector<Attribute> attributes() const;
  /// For `Slice`, and for `StaticSlice`, `StridedSlice` and `SizedSlice` of the domain "shapewright".
  /// Nothing for another op, or if the rank or the axes are not known.
  std::optional<StaticSlice> slice() const;
  /// What is not known about the node's version or attributes, so that it is left alone. Mostly empty.
  std::string why_opaque() const;
  /// Whether an `Editor` has taken it out of the graph. Only its op and its name can then be asked for.
  bool is_removed() const;
};

struct GraphOptions {
  /// The version of ONNX's default domain.
  int64_t opset = 18;
  /// The versions of other domains. One that is used and not listed has version 1.
  std::map<std::string, int64_t> domains = {};
  std::string name = "graph";
  Context context = {};
};

struct LoadOptions {
  /// Facts about the inputs' sizes: "seq >= 4".
  std::vector<std::string> assume = {};
  /// Shapes of inputs: "ids=1,seq".
  std::vector<std::string> shapes = {};
  /// Makes constants of the inputs that have a default.
  bool freeze_initializers = false;
  Context context = {};
  Progress progress = {};
  /// Input axes of one name are one size. Otherwise the names in an ONNX file only spell sizes.
  bool trust_names = false;
  /// Which signature of a TFLite model, if it has several.
  std::optional<std::string> signature = {};
  /// Puts inference off until the graph is first asked something, so that `optimize` is the only one to infer
  /// it. What `load` would have thrown then comes from that call, and from every later one.
  bool lazy = false;
  /// Maps the files instead of reading them, so that weights cost no memory. They must then not be written
  /// into while the graph, or anything made from it, lives. `save` may still replace them.
  bool map_weights = false;
  /// For `from_bytes`: where the model's external data lies.
  std::filesystem::path data_folder = {};
};

class SW_API Graph : public detail::Handle {
 public:
  /// An empty graph.
  Graph();
  explicit Graph(const GraphOptions& options);
  /// From ONNX, the text form, TFLite or a frozen GraphDef, told apart by content. The weights are read into
  /// memory, so the file may then change. If an ONNX model's external data is absent, the graph has shapes
  /// and a warning, but cannot be optimized or run.
  static Graph load(const std::filesystem::path& path, const LoadOptions& options = {});
  static Graph from_bytes(std::string bytes, const LoadOptions& options = {});

  /// With every shape annotated and the facts in the metadata: ONNX, or the text form for `.swg`.
  void save(const std::filesystem::path& path) const;
  std::string to_bytes() const;
  std::string to_text() const;
  /// What the user should know about the model: opaque nodes, stale annotations, names that do not fit.
  std::vector<std::string> warnings() const;

  // Building. A name that is empty is chosen for you.

  /// One name means one size. Without a shape, the rank is not known.
  Value input(const std::string& name, ElementType element, const std::vector<DimSpec>& shape);
  Value input(const std::string& name, ElementType element);
  Value constant(Tensor tensor, const std::string& name = "");
  /// A constant int64 vector.
  Value integers(const std::vector<int64_t>& values);
  /// Appends a node with one output. Throws Error if it can never run. It is taken to run, so what it
  /// requires of the sizes becomes a fact.
  Value op(std::string_view op, const std::vector<Value>& inputs, const std::vector<Attribute>& attributes);
  Value op(std::string_view op, const std::vector<Value>& inputs);
  /// The same for any node.
  Node add(const NodeSpec& spec);
  /// Lists an output under `name`, through an `Identity` if the value cannot take that name.
  void output(const Value& value, const std::string& name = "");
  /// An empty branch or loop body, which may use this graph's values. Build it, then give it to one node of
  /// this graph as an attribute.
  Graph subgraph();

  // Facts and proofs. In a subgraph, the condition of its branch holds too.

  /// A size or a condition over the names of the inputs' dimensions.
  Dim dim(std::string_view text) const;
  /// Declares a fact about the inputs' sizes. Throws Error if it contradicts the others.
  void assume(const Dim& condition);
  void assume(std::string_view condition) { assume(dim(condition)); }
  Proof prove(const Dim& claim) const;
  Proof prove(std::string_view claim) const { return prove(dim(claim)); }
  /// An equal expression, without the cases that the facts rule out.
  Dim simplify(const Dim& size) const;
  /// The facts that the input types do not show.
  std::vector<Requirement> requirements() const;

  // Walking.

  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  /// Each after the producers of what it uses.
  std::vector<Node> nodes() const;
  /// The value of that name in this graph, not in its subgraphs; or null.
  Value find(const std::string& name) const;
  /// The imported version of a domain, or 0.
  int64_t opset(std::string_view domain = "") const;

 private:
  friend struct detail::Access;
  explicit Graph(std::nullptr_t) {}
};

struct Attribute {
  /// Dims are for the starts, counts and steps of "shapewright.StaticSlice".
  using Data = std::variant<int64_t, float, std::string, Tensor, Graph, std::vector<int64_t>,
                            std::vector<float>, std::vector<std::string>, std::vector<Dim>>;

  /// `{"axis", 1}`, `{"alpha", 0.5F}`, `{"mode", "edge"}`, `{"perm", {1, 0}}`
  Attribute(std::string key, Data value) : name(std::move(key)), data(std::move(value)) {}
  Attribute(std::string key, std::initializer_list<int64_t> values)
      : name(std::move(key)), data(std::vector<int64_t>(values)) {}

  std::string name;
  Data data;
};

/// The data of the attribute of that name and kind, or nothing.
template <class T>
std::optional<T> find_attribute(const std::vector<Attribute>& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    const T* data = std::get_if<T>(&attribute.data);
    if (data && attribute.name == name) return *data;
  }
  return std::nullopt;
}

struct NodeSpec {
  struct Output {
    std::string name = {};
    /// Believed for an op that is not known, and otherwise inferred.
    ElementType element = ElementType::unknown;
    std::optional<std::vector<DimSpec>> shape = {};
  };

  std::string op;
  std::vector<Value> inputs = {};
  std::vector<Attribute> attributes = {};
  std::vector<Output> outputs = std::vector<Output>(1);
  std::string name = {};
};

}  // namespace sw
