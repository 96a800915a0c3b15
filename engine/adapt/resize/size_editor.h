// What both kinds of resizing do to a graph: compute new sizes in it, give them to nodes, and record that.
#pragma once

#include "engine/adapt/node_writer.h"
#include "engine/ops/movement/slice.h"
#include "engine/rewrite/passes/sizes/shape_builder.h"

namespace shapewright {

/// A constant that stood for a size, or a node that had to change with it.
struct SizeChange {
  std::string node;
  std::string what;  // "target 'shape_3'"
  std::string before;
  std::string after;
};

/// The model cannot be resized as asked.
struct CannotResize : Error {
  CannotResize(const Node& node, const std::string& why) : Error(describe(node) + ": " + why) {}
};

class SizeEditor {
 public:
  /// `numbers` has the symbols that stand for a new fixed size, so that the record can show the number.
  SizeEditor(Analysis& analysis, std::vector<SizeChange>& changes, const Assignment& numbers);

  Analysis& analysis() const { return editor_.analysis(); }
  Model& model() const { return editor_.model(); }
  int64_t opset() const { return model().opset(""); }
  NodeWriter before(Node& node) const { return {model(), node}; }
  ShapeBuilder& builder() { return builder_; }
  /// Later nodes may read sizes from `value`, whose type is final.
  void offer(Value& value);

  /// Each throws CannotResize if the graph has nothing to compute it from.
  Value* sizes(const Shape& sizes, Node& before);
  Value* scalar(Expr size, Node& before);
  Value* reshaped(Value* value, const Shape& shape, Node& before);
  /// `count` integers from `start` in steps of `step`, along `axis` of a tensor that is otherwise of ones.
  Value* progression(Expr start, Expr count, Expr step, size_t axis, size_t rank, Node& before);

  /// Each does nothing if the node has those sizes already. `set_target` takes any op with `Trait::reshape`.
  void set_target(Node& node, const Shape& shape);
  void set_sizes(Node& node, size_t index, const char* role, const Shape& sizes);
  void set_parts(Node& split, const Shape& parts);
  void set_bounds(Node& slice, std::span<const AxisCut<Bounds>> cuts);

  void note(const Node& node, std::string what, std::string before, std::string after);
  size_t notes() const { return changes_.size(); }
  std::string shown(const Shape& sizes) const;
  /// `sizes` with the numbers in the place of the symbols that `values` has.
  static Expr with(const Assignment& values, Expr size);

 private:
  void write_target(Node& reshape, const Shape& shape, Node& before);

  Journal journal_;
  Editor editor_;
  ShapeBuilder builder_;
  std::vector<SizeChange>& changes_;
  const Assignment& numbers_;
};

/// `a / b`, if that is proved to be whole.
std::optional<Expr> whole_quotient(Scope& facts, Expr a, Expr b);
/// The elements of an operand, if all are followed.
std::optional<Shape> list_in(const Value* operand);

}  // namespace shapewright
