// Integers that stand for real numbers, and the ONNX ops that go from the ones to the others.
#pragma once

#include "shapewright/graph.h"

namespace shapewright::convert {

class Builder;

/// The real value is `(stored - zero) * scale`. There is one scale, or one for each index of `axis`, or with
/// `block` one for each run of so many elements along `axis`. There are as many zeros as scales.
struct Quantization {
  bool operator==(const Quantization&) const = default;
  bool is_per_tensor() const { return scales.size() == 1 && block == 0; }

  std::vector<float> scales;
  std::vector<int64_t> zeros;
  int64_t axis = 0;
  int64_t block = 0;
};

sw::Value dequantize(Builder& to, const sw::Value& integers, const Quantization& quantization);
/// The rows of a table that a vector of indices picks. The others are not dequantised.
sw::Value dequantize_rows(Builder& to, const sw::Value& table, const Quantization& quantization,
                          const sw::Value& rows);
sw::Value quantize(Builder& to, const sw::Value& reals, const Quantization& quantization,
                   sw::ElementType element);

}  // namespace shapewright::convert
