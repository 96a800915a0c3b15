// The classification losses.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

enum class Reduction : uint8_t { mean, sum, none };

Body negative_likelihood(Operands& operands, Slot<const double> log_probabilities) {
  const Lines lines(operands.dims(0), 1);
  const auto reduction = static_cast<Reduction>(operands.choice("reduction", {"mean", "sum", "none"}));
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

}  // namespace

void add_loss_kernels(KernelTable& kernels) {
  kernels.add("NegativeLogLikelihoodLoss", likelihood_loss);
  kernels.add("SoftmaxCrossEntropyLoss", cross_entropy_loss);
}

}  // namespace shapewright::eval
