// Kernels over the rows or the columns of a dense matrix, which is not empty.
#pragma once

#include <array>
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

/// The maximum and the minimum pass over a NaN, unless it comes first.
enum class Fold : uint8_t { sum, mean, maximum, minimum };

/// What turns the products of stored integers into those of the integers less their zero points:
/// `sums[r][c] += bias[c] - zero * column_sums[c] - column_zeros[c] * row_sums[r]`. A null term is left out.
struct IntegerCorrection {
  const int32_t* bias;
  int32_t zero;
  const int32_t* column_sums;
  const int32_t* column_zeros;
  const int32_t* row_sums;
};

struct RowKernels {
  // These make a row of each row. `result` may be the rows themselves.
  void (*softmax)(float* result, Rows rows);
  void (*log_softmax)(float* result, Rows rows);
  void (*normalize)(float* result, Rows rows, const Normalization& how);
  /// Turns `scale * score + bias` into its softmax. `bias` may be null. `sink` is a further score that gets
  /// no weight. Returns the greatest score.
  float (*weigh)(std::span<float> scores, float scale, const float* bias, float sink);

  /// Makes a number of each row.
  void (*fold_rows)(float* result, Rows rows, Fold fold);
  /// Makes a number of each of the first `result.size()` columns.
  void (*fold_columns)(std::span<float> result, Rows rows, Fold fold);
  /// The least and the greatest of 0 and the numbers.
  std::array<float, 2> (*range)(std::span<const float> numbers);

  /// `result[i]` is the sum of `weights[t] * source[i + taps[t]]`.
  void (*correlate)(std::span<float> result, const float* source, std::span<const int64_t> taps,
                    const float* weights);
  /// One step of an LSTM. The gates are input, output, forget and cell, side by side.
  void (*advance_cell)(std::span<float> hidden, float* cell, const float* gates);
  void (*correct)(int32_t* sums, int64_t rows, int64_t columns, const IntegerCorrection& terms);
};

/// The best for this CPU.
RowKernels row_kernels();

}  // namespace shapewright::exec
