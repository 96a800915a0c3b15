// The inner loops of float32 matrix products. The right operand is read in panels of a few vectors' width,
// which may hold narrower weights.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shapewright::exec {

/// Strides count elements.
struct Matrix {
  const float* data;
  int64_t row;
  int64_t column;
};

/// `c = a * b`, or `c += a * b`, for at most a panel's columns.
struct PanelProduct {
  float* c;
  int64_t c_row;
  Matrix a;
  /// Each row is readable up to a whole number of vectors.
  const float* b;
  int64_t b_row;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulates = false;
  /// What the next product will read, to be fetched into the cache meanwhile.
  const std::byte* ahead = nullptr;
  int64_t ahead_bytes = 0;
};

/// How a panel stores its weights. With 32 or 16 bits they are floats, row after row. With 8 or 4 they are
/// unsigned integers in blocks of rows. A block is a row of float32 scales, perhaps a row of float32 offsets,
/// and then rows of 32-bit words, each with successive weights of one column, the first in the lowest bits. A
/// weight is `(integer - 2^(bits - 1)) * scale + offset`.
struct PanelFormat {
  int bits = 32;
  int64_t block = 1;
  bool has_offsets = false;

  /// For each column, of so many rows.
  int64_t bytes(int64_t depth) const {
    const int64_t header = bits >= 16 ? 0 : has_offsets ? 8 : 4;
    return (depth + block - 1) / block * (header + block * bits / 8);
  }
};

struct ProductKernels {
  int64_t lanes;
  int64_t panel_width;

  void (*multiply)(const PanelProduct& product);
  /// Copies at most a panel's columns of `b` into rows of `width`, and fills those with zeros up to a whole
  /// vector.
  void (*pack)(float* panel, int64_t width, Matrix b, int64_t depth, int64_t columns);
  /// Widens whole blocks of a panel to float32.
  void (*unpack)(float* panel, const std::byte* packed, const PanelFormat& format, int64_t depth);
  /// One row of adjacent numbers times a packed panel, in whole blocks.
  void (*multiply_packed)(float* c, int64_t columns, const float* a, const std::byte* packed,
                          const PanelFormat& format, int64_t depth);
  /// One such row times a matrix of any width whose columns are adjacent numbers.
  void (*multiply_columns)(float* c, int64_t columns, const float* a, Matrix b, int64_t depth);
};

/// The best for this CPU.
ProductKernels product_kernels();

}  // namespace shapewright::exec
