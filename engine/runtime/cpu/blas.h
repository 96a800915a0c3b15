// Matrix products of float32 through OpenBLAS, which runs on the calling thread: `Threads` does the sharing.
#pragma once

#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// `c = alpha * a * b + beta * c`, on the last two axes of each layout.
class Product {
 public:
  struct Matrix {
    int rows;
    int columns;
    int leading;  // the stride between rows, or between columns if `is_transposed`
    bool is_transposed;

    int64_t row_stride() const { return is_transposed ? 1 : leading; }
    int64_t column_stride() const { return is_transposed ? leading : 1; }
  };

  /// Whether BLAS can address such a matrix: row-major or column-major, with gaps but no overlap.
  static bool accepts(const Layout& layout);
  /// Throws CannotRun if it cannot.
  static Matrix matrix(const Layout& layout);

  /// `accepts` each layout, and `c` is row-major.
  Product(const Layout& c, const Layout& a, const Layout& b, float alpha, float beta);

  /// As `Threads` counts it.
  int64_t cost() const;
  void operator()(float* c, const float* a, const float* b) const;
  void operator()(float* c, const float* a, const float* b, const Threads& threads) const;

 private:
  static std::optional<Matrix> matrix_of(const Layout& layout);

  Matrix c_;
  Matrix a_;
  Matrix b_;
  float alpha_;
  float beta_;
};

/// Steps for a product of each matrix in `c`, which is dense. The leading axes of `a` and `b` broadcast.
/// Throws CannotRun if a dimension is beyond BLAS's 32 bits.
void add_product(SegmentBuilder& steps, View c, View a, View b, float alpha = 1, float beta = 0);

}  // namespace shapewright::exec
