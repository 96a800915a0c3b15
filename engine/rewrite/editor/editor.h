// The one way in which rewrites change a graph. It keeps uses, order and types current, and tells the
// journal.
//
// A replaced node keeps its output value, and a bypassed one stays behind until `remove_dead_code`. So a
// value that was an operand once can be used again until then.
//
// It writes an op only where the spec and ONNX Runtime have it for that type and opset, and else refuses.
#pragma once

#include <unordered_set>

#include "engine/rewrite/editor/journal.h"
#include "engine/verify/rules/native_passes.h"
#include "engine/rewrite/rules/matcher.h"

namespace shapewright {

/// What a node is, apart from its place and its outputs.
struct Operation {
  std::string op;
  std::vector<Value*> inputs;
  std::vector<Attribute> attributes = {};
  std::string domain = {};
};

/// The reason that a rule gives when the editor refuses its replacement.
inline constexpr const char* kCannotBeWritten =
    "the spec or ONNX Runtime lacks its replacement for this type and opset";

/// Whether anything reads one of its outputs.
bool is_used(const Node& node);

class Editor {
 public:
  /// A node that makes a tensor that is pinned, or named in `keep`, is neither changed nor removed. Throws
  /// Error if there is no such tensor.
  Editor(Analysis& analysis, Journal& journal, std::span<const std::string> keep = {});

  Journal& journal() const { return journal_; }
  Analysis& analysis() const { return analysis_; }
  Model& model() const { return analysis_.model(); }
  /// The nodes of all regions that run, in order, each before those that it holds.
  std::vector<Node*> nodes() const;
  /// For whoever moves or erases a node without making one.
  void forget_order() { listed_at_ = 0; }
  void infer_again();
  bool is_kept(const Node& node) const { return !kept_.empty() && kept_.contains(&node); }
  bool is_protected(const Value& value) const { return !protected_.empty() && protected_.contains(&value); }
  void keep(std::span<Node* const> nodes) { kept_.insert(nodes.begin(), nodes.end()); }
  void release(std::span<Node* const> nodes) {
    for (const Node* node : nodes) kept_.erase(node);
  }
  /// Null unless a rewrite of the last of `nodes` would go around a protected tensor.
  const char* why_match_is_protected(std::span<Node* const> nodes) const;
  void note_miss(const Rule& rule, const Node& node, Mismatch why);

  /// Whether the spec and the runtime have the op, at the model's opset, for data of that type.
  bool can_write(std::string_view op, const Type& data) const;
  /// The same for a whole operation. The op that `replaced` has now, on the same types, can always be
  /// written.
  bool can_write(const Operation& operation, const Node* replaced = nullptr) const;
  /// Whether `fold` and `store` can make a constant of it.
  bool can_store(const Value& value) const;

  /// Makes `node` compute the same tensor in another way. Refused, with no change, unless it can be written
  /// and the op's own shape function is proved to give each static dimension again.
  bool replace(Node& node, Operation operation);
  /// Gives `node` back an operation that it had before.
  static void restore(Node& node, Operation operation);
  /// Makes all that use the one output of `node` use the equal `value` instead. Refused if that is an
  /// output of a region, and no `Identity` can be written for it.
  bool bypass(Node& node, Value& value);
  /// Turns the output of a node, whose contents are known to be `tensor`, into a constant. Ask `can_store`.
  void fold(Value& value, Tensor tensor);
  /// The same for any tensor, which keeps its name.
  void store(Value& value, Tensor tensor);
  /// Makes all that use `value`, which is no output of a region, use the equal `other` instead.
  void substitute(Value& value, Value& other);
  /// Makes one node, before `before`, compute `results` in place of the nodes that do now, each of which has
  /// no other output. A null result gets a tensor that nothing uses. Ask `can_write`.
  void merge(Node& before, Operation operation, std::span<Value* const> results);
  /// Removes an `Identity`, and lets the node before it make its output.
  void rename_as_output(Node& identity);
  /// A new node before `before`, and its inferred output, which is named `prefix` and the op. Null if it
  /// cannot be written.
  Value* try_insert(Node& before, Operation operation, const std::string& prefix = "shape_");
  /// The same where there is no other way, so that the spec is enough. Throws Error if that lacks the op.
  Value& insert(Node& before, Operation operation, const std::string& prefix = "shape_");
  /// `recipe` has constant lists.
  Operation operation_of(const Recipe& recipe, std::vector<Value*> tensors);
  /// A constant of the main graph. Equal ones are shared.
  Value& constant(Tensor tensor);
  Value& integers(std::span<const int64_t> values, ElementType element = ElementType::int64);

  /// The nodes that nothing needs.
  std::vector<Node*> dead_code() const;
  void remove_dead_code();
  /// For the inner nodes of a match. Small tensors stay, since a slice may go back to one as its operand.
  void erase_if_unused(Node& node);

 private:
  void list_nodes(const Region& region) const;
  void protect(std::span<const std::string> names);
  void protect(const Value& value);
  void detach(Value& value);
  Value& add_node(Node& before, Operation operation, const std::string& prefix);
  void become_constant(Value& value, Tensor tensor);
  void remove_unused_initializers(Region& region);

  Analysis& analysis_;
  Journal& journal_;
  mutable std::vector<Node*> listed_;
  mutable size_t listed_at_ = 0;  // how many nodes the model had made then
  std::unordered_set<const Node*> kept_;
  std::unordered_set<const Value*> protected_;
  std::unordered_map<std::string, Value*> constants_;  // by type, shape and bytes
};

}  // namespace shapewright
