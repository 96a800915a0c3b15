// The nodes that are to take the place of one that a target refuses. They are dead code until `finish`.
#pragma once

#include "engine/rewrite/passes/sizes/shape_builder.h"
#include "engine/rewrite/targets/limits.h"

namespace shapewright {

/// Thrown where a form does not fit a node. The node then stays as it is.
struct Unfit {};

inline void fit_if(bool condition) {
  if (!condition) throw Unfit{};
}

class Proposal {
 public:
  Proposal(Editor& editor, const Target& target, ShapeBuilder& sizes, Node& node,
           std::span<const Breach> breaches)
      : editor_(editor), target_(target), sizes_(sizes), node_(node), breaches_(breaches) {}

  const Node& node() const { return node_; }
  Editor& editor() const { return editor_; }
  const Target& target() const { return target_; }
  Scope& scope() const { return *editor_.analysis().scope(*node_.region); }
  int64_t opset() const { return editor_.model().opset(""); }
  /// Those that the form is to cure.
  std::span<const Breach> breaches() const { return breaches_; }
  /// Unfit unless it is proved. It goes on the record of the step.
  void require(Expr claim, const char* about);

  // Each of these is Unfit if it is not there, or not known.
  Value* input(size_t index) const;
  const Shape& result_shape() const { return shape_of(node_.outputs.at(0)); }
  static const Shape& shape_of(const Value* value);

  // Each of these is Unfit if the target, the spec or ONNX Runtime lacks an op for it.
  Value* op(Operation operation);
  Value* op(const char* name, std::vector<Value*> inputs) { return op({name, std::move(inputs)}); }
  /// The node's own op and attributes, on other operands of the same types.
  Value* copy(std::vector<Value*> inputs);
  Value* list(const Shape& sizes);
  /// The same, read from `data` if they all can be, so that they rest on no fact about other tensors.
  Value* sizes_of(Value* data, const Shape& sizes);
  Value* scalar(Expr size);
  Value* integers(std::vector<int64_t> dims, std::span<const int64_t> values,
                  ElementType element = ElementType::int64);
  /// With the one element of `fill`, or if that is null with zeros of the type of input 0.
  Value* filled(Value* fill, const Shape& shape);
  Value* reshape(Value* data, const Shape& shape);
  /// The same, with a node even if the shape stays. `sizes`, if given, holds `shape`.
  Value* restate(Value* data, const Shape& shape, Value* sizes = nullptr);
  Value* transpose(Value* data, const std::vector<int64_t>& order);
  /// The window must lie in the axis.
  Value* slice(Value* data, size_t axis, Expr start, Expr count, int64_t step = 1);
  Value* concat(std::vector<Value*> parts, size_t axis);
  Value* gather(Value* data, Value* indices, size_t axis);
  Value* cast(Value* data, ElementType to);

  /// What the node's outputs become. Null for one that it lacks.
  void give(std::vector<Value*> results) { results_ = std::move(results); }
  /// Or else the node stays, and reads these equal operands. That is allowed even if it is kept as a check.
  void give_operand(size_t index, Value* value) { operands_.emplace_back(index, value); }

  std::span<Node* const> made() const { return made_; }
  /// Whether the node stays, or a copy of it does.
  bool keeps_checks() const;
  /// Whether data would newly be moved right after a `DequantizeLinear`, or right before a `QuantizeLinear`.
  bool parts_quantisation() const;
  /// Within a step.
  void finish();
  void discard();

 private:
  Operation last_operation(Value* result) const;

  Editor& editor_;
  const Target& target_;
  ShapeBuilder& sizes_;
  Node& node_;
  std::span<const Breach> breaches_;
  std::vector<Node*> made_;
  std::vector<Value*> results_;
  std::vector<std::pair<size_t, Value*>> operands_;
  std::vector<std::pair<Expr, const char*>> claims_;
};

}  // namespace shapewright
