// What a tuned kernel sees of its node while a segment is prepared, and how it turns the node into steps.
#pragma once

#include "engine/ops/concrete/concrete_context.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// What preparation knows of a value.
struct Binding {
  ElementType element = ElementType::unknown;
  Dims dims;
  /// Made on first use for a value that is `known`.
  std::optional<View> view = std::nullopt;
  /// The data, if it is the same in every run that the segment serves.
  const Tensor* known = nullptr;
  /// Whether the frame has the data already, so that preparation may look at it under a guard.
  bool is_in_frame = false;
  /// `view` on the other side, made on first use.
  std::optional<View> twin = std::nullopt;
  Cells cells = {};
  const Value* value = nullptr;
  /// The inputs of the node that made it, if that is in the same segment and there is no device. A kernel may
  /// read these in its place: a chain that nothing reads is dropped.
  std::vector<Binding*> sources = {};

  /// Whether `sources` are those of this op.
  bool is_made_by(std::string_view op) const { return !sources.empty() && value->producer->is(op); }
  Binding* source(size_t index) const { return index < sources.size() ? sources[index] : nullptr; }
};

class Lowering {
 public:
  /// `op` has been defined. `inputs` has null for an input that is left out.
  Lowering(ConcreteContext& context, SegmentBuilder& builder, const Plan& plan,
           std::span<Binding* const> inputs)
      : op(context), steps(builder), plan_(plan), inputs_(inputs), outputs_(context.output_count()) {}

  /// With any strides, on the side where `steps` works.
  View input(size_t index);
  View dense_input(size_t index);
  /// Dense, but perhaps unaligned: for a kernel that only moves bytes, and need not copy a large table.
  View stored_input(size_t index);
  /// Null for an input that is left out.
  Binding* operand(size_t index) const { return op.has_input(index) ? inputs_[index] : nullptr; }
  /// The same, but CannotRun then.
  Binding& required(size_t index) const;
  /// As `input`, of any binding.
  View& view_of(Binding& binding);
  bool is_weight(const Binding& binding) const { return plan_.is_weight(*binding.value); }
  /// What `make` makes of the operands' views. If all are weights, that is done once for the plan, and `key`
  /// tells it from all else that the node makes. A null operand gets the view of a float32 zero.
  View prepared(std::string key, std::initializer_list<Binding*> operands,
                const std::function<View(SegmentBuilder&, std::span<const View>)>& make);
  const Plan& plan() const { return plan_; }

  const Dims& input_dims(size_t index) const { return inputs_[index]->dims; }
  /// The input's data if it is the same in every run, or null.
  const Tensor* known(size_t index) const { return op.has_input(index) ? inputs_[index]->known : nullptr; }
  bool is_on_device(size_t index) const;
  /// One for each axis, even if none is padded.
  Cells cells(size_t index) const;
  /// Whether all of the node's inputs, and output 0, are floats of one type that its side has kernels for.
  bool has_tuned_floats() const;

  /// New dense memory that is the output, for a step to fill.
  View output(size_t index);
  void set_output(size_t index, View view) { outputs_[index] = std::move(view); }
  std::span<std::optional<View>> outputs() { return outputs_; }

  ConcreteContext& op;
  SegmentBuilder& steps;
  /// Of every output.
  Cells output_cells;

 private:
  const Tensor& weight(const Binding& binding);
  bool is_all(ElementType element) const;

  const Plan& plan_;
  std::span<Binding* const> inputs_;
  std::vector<std::optional<View>> outputs_;
  std::map<const Binding*, Tensor> weights_;
};

/// Whether every element of the node's tensors has an address, and every output a size.
bool is_regular(ConcreteContext& op);
/// Such a node is left to its plain kernel: empty tensors are where the special cases are, and speed is no
/// concern. `Concat` does not count, because a cache starts empty.
bool has_empty_operand(const Lowering& node);
/// False unless the op only moves elements. The outputs stay on the side where the input is.
bool lower_to_views(Lowering& node);

/// Makes the node's outputs by views, on the device, by a tuned kernel or else by its plain kernel. A late
/// output is set in `frame` when its step runs. Throws CannotRun, or Undetermined if it needs the data of an
/// input.
void lower(Lowering& node, Frame& frame);

}  // namespace shapewright::exec
