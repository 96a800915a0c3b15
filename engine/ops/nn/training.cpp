// Losses and optimizers.
#include <fmt/core.h>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";

/// The second output is the log-probabilities. Unreduced, there is one loss for each label.
void loss(OpContext& op) {
  copy_tensor_type(op, 0, 1);
  op.set_element(0, op.element(0));
  op.set_shape(0, op.string_attribute("reduction", "mean") == "none" ? op.shape(1) : Shape{});
}

/// After the rate and the step count come `groups` lists of one length: the weights, their gradients, and
/// the optimizer's states. All but the gradients come out again, updated.
void optimize(OpContext& op, size_t groups) {
  const size_t count = op.input_count() < 2 ? 0 : (op.input_count() - 2) / groups;
  if (count == 0 || op.input_count() != 2 + count * groups || op.output_count() != count * (groups - 1)) {
    throw CannotRun{fmt::format("{} inputs do not go with {} outputs", op.input_count(), op.output_count())};
  }
  for (size_t output = 0; output < op.output_count(); ++output) {
    copy_tensor_type(op, 2 + output + (output < count ? 0 : count), output);
  }
}

/// The derivative by each of the first inputs has that input's type.
void gradient(OpContext& op) {
  for (size_t output = 0; output < op.output_count(); ++output) copy_tensor_type(op, output, output);
}

}  // namespace

void add_training_ops(OpRegistry& ops) {
  ops.add_all({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, loss);
  ops.add_all(
      {"Adagrad", "Momentum"}, [](OpContext& op) { optimize(op, 3); }, kTrainingDomain);
  ops.add(
      "Adam", [](OpContext& op) { optimize(op, 4); }, kTrainingDomain);
  ops.add("Gradient", gradient, kTrainingDomain);
}

}  // namespace shapewright
