// A model: its main graph, its functions, and the storage behind them.
#pragma once

#include <deque>
#include <unordered_map>

#include "engine/ir/graph.h"
#include "solver/expr/pool.h"

namespace shapewright {

struct Opset {
  std::string domain;  // empty for the default ONNX domain
  int64_t version = 0;
};

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> parameters;  // attributes without a default
  std::vector<Attribute> defaults;
  std::vector<Opset> opsets;
  Region* body = nullptr;
  std::string unparsed;
};

/// A condition on the sizes of the inputs, which the executor checks before it starts.
struct Requirement {
  Expr condition;
  std::string origin;  // who demands it: "node 'add' (Add)", "--assume"
};

class Model {
 public:
  Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Region& new_region(Node* parent);
  /// A value of `region` that nothing defines yet. The caller lists it as an input or an initializer.
  Value& new_value(Region& region, std::string name);
  /// A node without edges, before `before`, or at the end of `region` if that is null.
  Node& new_node(Region& region, Node* before, std::string op, std::string domain = "");
  /// Appends an output to `node`.
  Value& new_output(Node& node, std::string name);
  /// `hint`, or `hint` with a suffix: a name that no value of the model has, nor gets from a later call.
  std::string unique_name(const std::string& hint);
  /// Whether more than one value has had this name, as values in sibling regions may.
  bool is_shared(const std::string& name);

  /// One more than the greatest id, for tables indexed by id.
  size_t node_ids() const { return nodes_.size(); }
  size_t value_ids() const { return values_.size(); }
  size_t region_ids() const { return regions_.size(); }

  /// The imported version of `domain`, or 0.
  int64_t opset(std::string_view domain) const;
  /// The function that `node` calls, or null.
  const Function* callee(const Node& node) const;

  ExprPool pool;
  Region* graph = nullptr;
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::vector<Function> functions;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::string unparsed;
  /// The file that the model was read from, then those of its external data.
  std::vector<std::string> source_files;
  /// Whether the names of the inputs' dimensions were read from a file that nothing holds to them.
  bool names_are_hints = false;
  /// A result of inference.
  std::vector<Requirement> requirements;

 private:
  friend class Checkpoint;

  void count_names();

  std::deque<Region> regions_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  /// The hashes of the names of the first `named_` values, and of those handed out. A collision costs only a
  /// needless suffix.
  std::unordered_map<size_t, int> names_;
  size_t named_ = 0;
  size_t next_suffix_ = 0;
};

/// The version of `domain` in `opsets`, or 0.
int64_t version_of(std::span<const Opset> opsets, std::string_view domain);

}  // namespace shapewright
