// One node on its way from one opset to another: what is known of its operands, and new nodes in the target's
// form.
#pragma once

#include "engine/adapt/node_writer.h"
#include "solver/prover/scope.h"

namespace shapewright {

/// The target opset has no way to say what the node does.
struct Inexpressible {
  std::string reason;  // "its axes are not constant"
};

using Integers = std::vector<int64_t>;

class Conversion : public NodeWriter {
 public:
  /// `facts` is null in a region that never runs.
  Conversion(Model& model, Node& converted, Scope* facts, int64_t source, int64_t target)
      : NodeWriter(model, converted), node(converted), from(source), to(target), facts_(facts) {}

  // Each of these throws Inexpressible if it is not known. `what` is a plural: "its axes".
  Value* input(size_t index) const;
  ElementType element(size_t index) const;
  const Shape& shape(size_t index) const;
  int64_t rank(size_t index) const { return std::ssize(shape(index)); }
  /// A negative axis counts from the end.
  int64_t extent(size_t index, int64_t axis) const;
  Integers constant_integers(size_t index, const char* what) const;
  std::vector<float> constant_floats(size_t index, const char* what) const;

  bool has_input(size_t index) const { return node.input(index) != nullptr; }
  bool has_output(size_t index) const { return index < node.outputs.size() && node.outputs[index]; }
  bool proves(Expr condition) const { return condition == 1 || (facts_ && facts_->proves(condition)); }
  template <class T>
  T attribute(std::string_view name, const T& fallback) const {
    const T* found = node.attribute<T>(name);
    return found ? *found : fallback;
  }
  int64_t int_attribute(std::string_view name, int64_t fallback) const { return attribute(name, fallback); }
  std::string word(std::string_view name, const char* fallback) const {
    return attribute<std::string>(name, fallback);
  }

  void keep_inputs(size_t count);
  /// The node's output is from now on `result`. Output 0 comes last, since the node then becomes an
  /// `Identity`.
  void replace_by(Value* result, size_t output = 0);
  /// Lets the node make a new tensor in place of an output, and gives the output to `op` of it and
  /// `operands`.
  void follow_by(size_t output, const char* op, std::vector<Value*> operands,
                 std::vector<Attribute> attributes = {});

  // Ops whose form differs between opsets, or that old ones lack.
  Value* reduce(const char* op, Value* data, const Integers& axes);
  Value* unsqueeze(Value* data, const Integers& axes);
  Value* slice(Value* data, int64_t axis, int64_t start, int64_t end);
  Value* reshape(Value* data, const Integers& target) { return add("Reshape", {data, integers(target)}); }
  Value* concat(std::vector<Value*> parts, int64_t axis) {
    return add("Concat", std::move(parts), {{"axis", axis}});
  }
  Value* transpose(Value* data, Integers order) {
    return add("Transpose", {data}, {{"perm", std::move(order)}});
  }
  /// The extent of an axis of a tensor, as a scalar.
  Value* length(Value* data, int64_t axis) { return add("Gather", {add("Shape", {data}), integer(axis)}); }
  /// The int64 numbers from 0 up to a scalar.
  Value* positions(Value* count);

  Node& node;
  const int64_t from;
  const int64_t to;

 private:
  Value* with_axes(const char* op, Value* data, const Integers& axes, int64_t since);

  Scope* facts_;
};

/// Rewrites the node for each change of its op between the two opsets.
void follow_versions(Conversion& conversion);
/// Whether some change between the two opsets bears on nodes of this op.
bool has_changed(std::string_view op, int64_t from, int64_t to);

struct Decomposition {
  std::string_view op;
  int64_t since;  // the first opset that has the op
  void (*write)(Conversion&);
  bool rounds = false;  // in another way than the op
};
/// Null if there is none.
const Decomposition* decomposition_of(std::string_view op);
/// Computes the node with other ops or types, if there is a way, since the target lacks it for its type.
void write_for_other_type(Conversion& conversion);

void decompose_attention(Conversion& conversion);
void decompose_grid_sample(Conversion& conversion);
void decompose_roi_align(Conversion& conversion);
void decompose_rotary_embedding(Conversion& conversion);

}  // namespace shapewright
