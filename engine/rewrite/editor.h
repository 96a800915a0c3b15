// The one way in which rewrites change a graph. It keeps uses, order and types current, and counts the steps.
//
// A replaced node keeps its output value, and a bypassed one stays behind until `remove_dead_code`. So a
// value that was an operand once can be used again until then.
#pragma once

#include <unordered_set>

#include "engine/analysis/analysis.h"

namespace shapewright {

/// What a node is, apart from its place and its outputs.
struct Operation {
  std::string op;
  std::vector<Value*> inputs;
  std::vector<Attribute> attributes = {};
  std::string domain = {};
};

class Editor {
 public:
  /// With `keep_checks`, a node whose success taught a fact is neither changed nor removed.
  Editor(Analysis& analysis, bool keep_checks);

  Analysis& analysis() const { return analysis_; }
  Model& model() const { return analysis_.model(); }
  /// The nodes of all regions that run, in order, each before those that it holds.
  std::vector<Node*> nodes() const;
  bool is_kept(const Node& node) const { return kept_.contains(&node); }

  /// Makes `node` compute the same tensor in another way. Refused, with no change, unless the op's own
  /// shape function is proved to give each static dimension again.
  bool replace(Node& node, Operation operation);
  /// Gives `node` back an operation that it had before.
  static void restore(Node& node, Operation operation);
  /// Makes all that use the one output of `node` use the equal `value` instead.
  void bypass(Node& node, Value& value);
  /// Turns the output of a node, whose contents are known to be `tensor`, into a constant.
  void fold(Value& value, Tensor tensor);
  /// A new node before `before`, and its inferred output.
  Value& insert(Node& before, Operation operation);
  /// A constant of the main graph. Equal ones are shared.
  Value& constant(Tensor tensor);
  Value& integers(std::span<const int64_t> values, ElementType element = ElementType::int64);

  /// The nodes that nothing needs.
  std::vector<Node*> dead_code() const;
  void remove_dead_code();

  void count_step(std::string_view name, size_t times = 1);
  /// How often each rule or pass changed something.
  const std::map<std::string, size_t, std::less<>>& steps() const { return steps_; }

 private:
  void remove_unused_initializers(Region& region);

  Analysis& analysis_;
  std::unordered_set<const Node*> kept_;
  std::unordered_map<std::string, Value*> constants_;  // by type, shape and bytes
  std::map<std::string, size_t, std::less<>> steps_;
};

}  // namespace shapewright
