#include "engine/ops/numbers/arithmetic.h"

namespace shapewright::eval {

void softmax_in_place(double* values, int64_t count, int64_t step, bool logarithm) {
  const int64_t end = count * step;
  double peak = -HUGE_VAL;
  for (int64_t at = 0; at < end; at += step) peak = maximum(peak, values[at]);
  double sum = 0;
  for (int64_t at = 0; at < end; at += step) {
    const double weight = std::exp(values[at] - peak);
    values[at] = logarithm ? values[at] - peak : weight;
    sum += weight;
  }
  const double log_sum = std::log(sum);
  for (int64_t at = 0; at < end; at += step) values[at] = logarithm ? values[at] - log_sum : values[at] / sum;
}

}  // namespace shapewright::eval
