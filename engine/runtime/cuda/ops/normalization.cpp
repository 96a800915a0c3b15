// The norms that work on channels, made of the kernel for rows and of pointwise chains.
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec::gpu {
namespace {

bool has_channels(const Lowering& node, size_t inputs) {
  const Dims& dims = node.input_dims(0);
  for (size_t index = 1; index < inputs; ++index) {
    if (dims.size() < 2 || !node.op.has_input(index) || node.input_dims(index) != Dims{dims[1]}) return false;
  }
  return node.has_tuned_floats() && node.op.output_count() == 1;
}

/// Halves are widened first, so that only the result is rounded.
View widened(SegmentBuilder& steps, const View& view) {
  return view.width() > 2 ? view
                          : mapped(steps, Function::identity, ElementType::float32, view.dims(), {view});
}

void set_affine_output(Lowering& node, const View& standard, const View& scale) {
  const View scaled = mapped(node.steps, Function::multiply, {standard, scale});
  node.set_output(0, mapped(node.steps, Function::add, node.op.element(0), scaled.dims(),
                            {scaled, per_channel(node, 2)}));
}

bool batch_normalization(Lowering& node) {
  if (!has_channels(node, 5) || node.op.int_attribute("training_mode", 0) != 0) return false;
  SegmentBuilder& steps = node.steps;
  const View variance =
      mapped(steps, Function::add,
             {widened(steps, per_channel(node, 4)), steps.scalar(normalization_epsilon(node.op))});
  const View scale =
      mapped(steps, Function::divide,
             {widened(steps, per_channel(node, 1)), mapped(steps, Function::square_root, {variance})});
  set_affine_output(
      node, mapped(steps, Function::subtract, {widened(steps, node.input(0)), per_channel(node, 3)}), scale);
  return true;
}

/// An instance normalisation has a group for each channel.
bool group_normalization(Lowering& node) {
  if (!has_channels(node, 3)) return false;
  SegmentBuilder& steps = node.steps;
  const Dims& dims = node.input_dims(0);
  const int64_t groups = node.op.int_attribute("num_groups", dims[1]);
  if (dims[1] % groups != 0) return false;
  const View source = steps.dense(widened(steps, node.input(0)));
  const View standard = steps.temporary(source.element, dims);
  add_normalization(steps, {standard, source}, source.size() / dims[0] / groups,
                    normalization_epsilon(node.op), true);
  set_affine_output(node, standard, per_channel(node, 1));
  return true;
}

}  // namespace

View per_channel(Lowering& node, size_t input) {
  Dims dims(node.input_dims(0).size() - 1, 1);
  dims[0] = node.input_dims(input)[0];
  return node.steps.reshaped(node.input(input), dims);
}

void add_normalization_ops(TunedKernels& ops) {
  ops.insert({{"BatchNormalization", batch_normalization},
              {"GroupNormalization", group_normalization},
              {"InstanceNormalization", group_normalization}});
}

}  // namespace shapewright::exec::gpu
