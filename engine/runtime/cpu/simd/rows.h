// Kernels over the rows of a dense float32 matrix. No row is empty.
#pragma once

#include <cstdint>
#include <span>

namespace shapewright::exec {

struct Rows {
  const float* data;
  int64_t count;
  int64_t length;
};

struct Normalization {
  float epsilon = 0;
  bool subtracts_mean = true;
  /// As long as a row, or null. There is no bias without a scale.
  const float* scale = nullptr;
  const float* bias = nullptr;
};

struct RowKernels {
  // These make a row of each row.
  void (*softmax)(float* result, Rows rows);
  void (*log_softmax)(float* result, Rows rows);
  void (*normalize)(float* result, Rows rows, const Normalization& how);
  // These make a number of each row.
  void (*sum)(float* result, Rows rows);
  void (*mean)(float* result, Rows rows);
  void (*maximum)(float* result, Rows rows);
  void (*minimum)(float* result, Rows rows);
  /// `result[i]` is `bias` plus the sum of `weights[t] * source[i + taps[t]]`.
  void (*correlate)(std::span<float> result, const float* source, std::span<const int64_t> taps,
                    const float* weights, float bias);
};

/// The best for this CPU.
RowKernels row_kernels();

}  // namespace shapewright::exec
