// Losses and optimizers.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

enum class Reduction : uint8_t { mean, sum, none };

Reduction reduction_of(const OpContext& op) {
  return static_cast<Reduction>(choice_attribute(op, "reduction", {"mean", "sum", "none"}));
}

/// The second output is the log-probabilities. Unreduced, there is one loss for each label.
void loss(OpContext& op) {
  copy_tensor_type(op, 0, 1);
  op.set_element(0, op.element(0));
  op.set_shape(0, reduction_of(op) == Reduction::none ? op.shape(1) : Shape{});
}

Body negative_likelihood(Operands& operands, Slot<const double> log_probabilities) {
  const Lines lines(operands.dims(0), 1);
  const Reduction reduction = reduction_of(operands.op);
  const bool ignores = operands.op.has_attribute("ignore_index");
  return [=, ignored = operands.op.int_attribute("ignore_index", 0),
          labels = operands.input<int64_t>(1, lines.count()),
          weights = operands.optional_input<double>(2, lines.extent),
          output = operands.output<double>()](const Buffers& buffers) {
    if (!output) return;
    double total = 0;
    double total_weight = 0;
    for (int64_t line = 0; line < lines.count(); ++line) {
      double loss = 0;
      if (const int64_t stated = labels(buffers)[line]; !ignores || stated != ignored) {
        const int64_t label = checked_index(stated, lines.extent, 1);
        const double weight = weights ? weights(buffers)[label] : 1;
        loss = -weight * log_probabilities(buffers)[lines.start(line) + label * lines.inner];
        total_weight += weight;
      }
      total += loss;
      if (reduction == Reduction::none) output(buffers)[line] = loss;
    }
    if (reduction != Reduction::none)
      *output(buffers) = reduction == Reduction::mean ? total / total_weight : total;
  };
}

Body likelihood_loss(Operands& operands) {
  operands.op.shape(0, 2, SIZE_MAX);
  return negative_likelihood(operands, operands.input<double>(0));
}

Body cross_entropy_loss(Operands& operands) {
  operands.op.shape(0, 2, SIZE_MAX);
  const Lines lines(operands.dims(0), 1);
  const int64_t count = operands.count(0);
  const auto logarithms =
      operands.op.has_output(1) ? operands.output<double>(1) : operands.scratch<double>(count);
  const Body normalize = [=, scores = operands.input<double>(0)](const Buffers& buffers) {
    std::copy_n(scores(buffers), count, logarithms(buffers));
    for (int64_t line = 0; line < lines.count(); ++line)
      softmax_in_place(logarithms(buffers) + lines.start(line), lines.extent, lines.inner, true);
  };
  return in_turn({normalize, negative_likelihood(operands, {logarithms.place})});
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

OpList training_ops() {
  static constexpr Op kOps[] = {
      {"NegativeLogLikelihoodLoss", loss, likelihood_loss},
      {"SoftmaxCrossEntropyLoss", loss, cross_entropy_loss},
      {"ai.onnx.preview.training.Adagrad", [](OpContext& op) { optimize(op, 3); }},
      {"ai.onnx.preview.training.Momentum", [](OpContext& op) { optimize(op, 3); }},
      {"ai.onnx.preview.training.Adam", [](OpContext& op) { optimize(op, 4); }},
      {"ai.onnx.preview.training.Gradient", gradient},
  };
  return kOps;
}

}  // namespace shapewright
