// Ops that rewrite each line of a tensor by itself: the softmax family, `LpNormalization`, `LogCumSumExp`.
#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// Copies the input to the output, and lets `transform(first, count, step)` rewrite each line of it.
Body transform_lines(Operands& operands, Lines lines,
                     std::function<void(double*, int64_t, int64_t)> transform) {
  return [=, transform = std::move(transform), input = operands.input<double>(0),
          output = operands.output<double>()](const Buffers& buffers) {
    std::copy_n(input(buffers), lines.count() * lines.extent, output(buffers));
    for (int64_t line = 0; line < lines.count(); ++line)
      transform(output(buffers) + lines.start(line), lines.extent, lines.inner);
  };
}

void softmax(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0)) softmax_axes(op);
}

Lines softmax_lines(const Operands& operands) {
  const Dims dims = operands.dims(0);
  const auto [begin, end] = softmax_axes(operands.op);
  return {Dims{volume(dims, 0, begin), volume(dims, begin, end), volume(dims, end)}, 1};
}

Body softmax_kernel(Operands& operands) {
  const bool logarithm = operands.op.node().is("LogSoftmax");
  return transform_lines(operands, softmax_lines(operands), [=](double* line, int64_t count, int64_t step) {
    softmax_in_place(line, count, step, logarithm);
  });
}

Body hardmax_kernel(Operands& operands) {
  return transform_lines(operands, softmax_lines(operands), [](double* line, int64_t count, int64_t step) {
    int64_t best = 0;
    for (int64_t at = 0; at < count * step; at += step) best = line[at] > line[best] ? at : best;
    for (int64_t at = 0; at < count * step; at += step) line[at] = at == best ? 1 : 0;
  });
}

size_t norm_axis(const OpContext& op) { return axis_attribute(op, -1, op.shape(0).size()); }

void lp_normalization(OpContext& op) {
  like_first_input(op);
  if (op.has_shape(0)) norm_axis(op);
}

Body lp_normalization_kernel(Operands& operands) {
  const int64_t power = operands.op.int_attribute("p", 2);
  if (power != 1 && power != 2) throw CannotRun{"attribute 'p' must be 1 or 2"};
  return transform_lines(operands, {operands.dims(0), norm_axis(operands.op)},
                         [=](double* line, int64_t count, int64_t step) {
                           double norm = 0;
                           for (int64_t at = 0; at < count * step; at += step)
                             norm += power == 1 ? std::abs(line[at]) : line[at] * line[at];
                           if (power == 2) norm = std::sqrt(norm);
                           for (int64_t at = 0; at < count * step; at += step)
                             line[at] = norm == 0 ? 0 : line[at] / norm;
                         });
}

size_t summed_axis(const OpContext& op) { return axis_attribute(op, 0, op.shape(0).size()); }

void log_cumulative_sum_exp(OpContext& op) {
  like_first_input(op);
  summed_axis(op);
}

Body log_cumulative_sum_exp_kernel(Operands& operands) {
  return transform_lines(operands, {operands.dims(0), summed_axis(operands.op)},
                         [](double* line, int64_t count, int64_t step) {
                           for (int64_t at = step; at < count * step; at += step) {
                             const double high = maximum(line[at - step], line[at]);
                             const double low = minimum(line[at - step], line[at]);
                             line[at] = std::isinf(high) ? high : high + std::log1p(std::exp(low - high));
                           }
                         });
}

}  // namespace

AxisRange softmax_axes(const OpContext& op) {
  const size_t rank = op.shape(0).size();
  const bool flattens = op.opset() < 13;
  const size_t axis = axis_attribute(op, flattens ? 1 : -1, rank);
  return {axis, flattens ? rank : axis + 1};
}

OpList softmax_ops() {
  static constexpr Op kOps[] = {
      {"Softmax", softmax, softmax_kernel},
      {"LogSoftmax", softmax, softmax_kernel},
      {"Hardmax", softmax, hardmax_kernel},
      {"LpNormalization", lp_normalization, lp_normalization_kernel},
      {"LogCumSumExp", log_cumulative_sum_exp, log_cumulative_sum_exp_kernel},
      {"com.microsoft.BiasSoftmax", like_first_input},
      {"com.microsoft.QLinearSoftmax", like_first_input},
  };
  return kOps;
}

}  // namespace shapewright
