// What a tuned kernel sees of its node while a segment is prepared, and how it turns the node into steps.
#pragma once

#include "engine/eval/concrete_context.h"
#include "engine/exec/segment_builder.h"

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
};

class Lowering {
 public:
  /// `op` has been defined. `inputs` has null for an input that is left out.
  Lowering(ConcreteContext& context, SegmentBuilder& builder, const Plan& plan,
           std::span<Binding* const> inputs)
      : op(context), steps(builder), plan_(plan), inputs_(inputs), outputs_(context.output_count()) {}

  /// With any strides.
  View input(size_t index);
  View dense_input(size_t index);
  /// Dense, but perhaps unaligned: for a kernel that only moves bytes, and need not copy a large table.
  View stored_input(size_t index);
  const Dims& input_dims(size_t index) const { return inputs_[index]->dims; }
  /// The input's data if it is the same in every run, or null.
  const Tensor* known(size_t index) const { return op.has_input(index) ? inputs_[index]->known : nullptr; }
  /// Whether all of the node's inputs, and output 0, are float32.
  bool is_float32() const;

  /// New dense memory that is the output, for a step to fill.
  View output(size_t index);
  void set_output(size_t index, View view) { outputs_[index] = std::move(view); }
  std::span<std::optional<View>> outputs() { return outputs_; }

  ConcreteContext& op;
  SegmentBuilder& steps;

 private:
  const Plan& plan_;
  std::span<Binding* const> inputs_;
  std::vector<std::optional<View>> outputs_;
};

/// Makes the node's outputs by views, by a tuned kernel or else by its plain kernel. A late output is set in
/// `frame` when its step runs. Throws CannotRun, or Undetermined if it needs the data of an input.
void lower(Lowering& node, Frame& frame);

}  // namespace shapewright::exec
