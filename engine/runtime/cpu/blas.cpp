#include "engine/runtime/cpu/blas.h"

#include <cblas.h>

#include <climits>
#include <mutex>

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cuda/ops/shared_steps.h"
#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {

std::optional<Product::Matrix> Product::matrix_of(const Layout& layout) {
  const int64_t rows = layout.dims.end()[-2];
  const int64_t columns = layout.dims.back();
  const int64_t down = layout.strides.end()[-2];
  const int64_t across = layout.strides.back();
  const bool is_row_major = (columns == 1 || across == 1) && (rows == 1 || down >= columns);
  if (!is_row_major && ((rows != 1 && down != 1) || across < rows)) return std::nullopt;
  const int64_t leading = !is_row_major ? across : rows == 1 ? columns : down;
  if (std::max({rows, columns, leading}) > INT_MAX) return std::nullopt;
  return Matrix{static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(leading), !is_row_major};
}

bool Product::accepts(const Layout& layout) { return matrix_of(layout).has_value(); }

Product::Matrix Product::matrix(const Layout& layout) {
  const std::optional<Matrix> found = matrix_of(layout);
  if (!found) throw CannotRun{"a matrix has 2^31 or more rows or columns"};
  return *found;
}

Product::Product(const Layout& c, const Layout& a, const Layout& b, float alpha, float beta)
    : c_(matrix(c)), a_(matrix(a)), b_(matrix(b)), alpha_(alpha), beta_(beta) {
  // Its own threads would compete with ours for the same cores.
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);
}

int64_t Product::cost() const { return (int64_t{c_.rows} + 8) * c_.columns * a_.columns / 2; }

void Product::operator()(float* c, const float* a, const float* b) const {
  const auto order = [](bool transposed) { return transposed ? CblasTrans : CblasNoTrans; };
  if (c_.rows > 1) {
    return cblas_sgemm(CblasRowMajor, order(a_.is_transposed), order(b_.is_transposed), c_.rows, c_.columns,
                       a_.columns, alpha_, a, a_.leading, b, b_.leading, beta_, c, c_.leading);
  }
  // One row, as in decoding: GEMM would repack all of `b` to use it once. GEMV multiplies garbage by a beta
  // of 0.
  if (beta_ == 0) std::fill_n(c, c_.columns, 0.0F);
  cblas_sgemv(CblasRowMajor, order(!b_.is_transposed), b_.is_transposed ? b_.columns : b_.rows,
              b_.is_transposed ? b_.rows : b_.columns, alpha_, b, b_.leading, a,
              static_cast<int>(a_.column_stride()), beta_ == 0 ? 1 : beta_, c, 1);
}

void Product::operator()(float* c, const float* a, const float* b, const Threads& threads) const {
  if (!threads.shares(cost())) return (*this)(c, a, b);
  // Each thread packs all of the operand that is not cut, so the longer side is.
  constexpr int64_t kGrain = 16;
  const bool cuts_rows = c_.rows > c_.columns;
  const int64_t length = cuts_rows ? c_.rows : c_.columns;
  threads.for_ranges((length + kGrain - 1) / kGrain, cost(), [&](int64_t begin, int64_t end, int) {
    const int64_t first = begin * kGrain;
    const auto count = static_cast<int>(std::min(end * kGrain, length) - first);
    Product part = *this;
    if (cuts_rows) {
      part.c_.rows = part.a_.rows = count;
      part(c + first * c_.leading, a + first * a_.row_stride(), b);
    } else {
      part.c_.columns = part.b_.columns = count;
      part(c + first, a, b + first * b_.column_stride());
    }
  });
}

void add_product(SegmentBuilder& steps, View c, View a, View b, float alpha, float beta) {
  if (!Product::accepts(a.layout)) a = steps.dense(a);
  if (!Product::accepts(b.layout)) b = steps.dense(b);
  // Matrices that lie evenly, and all meet the same `b`, are one tall matrix.
  const int64_t inner = a.dims().back();
  const auto tall = a.layout.reshaped({a.size() / inner, inner});
  if (b.size() == inner * b.dims().back() && tall && Product::accepts(*tall) &&
      tall->dims[0] * b.dims().back() == c.size()) {
    a.layout = *tall;
    b.layout = b.layout.axes(b.layout.rank() - 2, b.layout.rank());
    c.layout = Layout::dense({tall->dims[0], b.dims().back()}, c.layout.offset);
  }
  if (steps.is_on_device(c)) return gpu::add_product(steps, c, a, b, alpha, beta);
  const auto batch_of = [](const View& view) { return view.layout.axes(0, view.layout.rank() - 2); };
  const Layout batch = batch_of(c);
  const std::array batches{batch, batch_of(a).broadcast(batch.dims), batch_of(b).broadcast(batch.dims)};
  steps.add({c, a, b},
            [product = Product(c.layout, a.layout, b.layout, alpha, beta), loops = merge_loops(batches),
             count = batch.size(), &threads = steps.threads()](Operands at) {
              const bool shares_batch = count % threads.count() == 0 || count > 4 * threads.count();
              threads.for_ranges(
                  count, shares_batch ? count * product.cost() : 0, [&](int64_t begin, int64_t end, int) {
                    for_each_offset(loops, begin, end, [&](const Offsets& offsets) {
                      float* result = floats(at[0]) + offsets[0];
                      const float* left = floats(at[1]) + offsets[1];
                      const float* right = floats(at[2]) + offsets[2];
                      shares_batch ? product(result, left, right) : product(result, left, right, threads);
                    });
                  });
            });
}

}  // namespace shapewright::exec
