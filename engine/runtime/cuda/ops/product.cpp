#include <climits>

#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/cuda/ops/shared_steps.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec::gpu {
namespace {

/// How cuBLAS addresses the last two axes: row-major or column-major, with gaps but no overlap.
std::optional<Product::Matrix> matrix_of(const Layout& layout) {
  const int64_t rows = layout.dims.end()[-2];
  const int64_t columns = layout.dims.back();
  const int64_t down = layout.strides.end()[-2];
  const int64_t across = layout.strides.back();
  const bool is_row_major = (columns == 1 || across == 1) && (rows == 1 || down >= columns);
  if (!is_row_major && ((rows != 1 && down != 1) || across < rows)) return std::nullopt;
  const int64_t leading = !is_row_major ? across : rows == 1 ? columns : down;
  if (std::max({rows, columns, leading}) > INT_MAX) return std::nullopt;
  return Product::Matrix{leading, !is_row_major, 0};
}

/// Matrices that lie evenly, and all meet the same `b`, are one tall matrix.
void stack_if_even(View& c, View& a, View& b) {
  const int64_t inner = a.dims().back();
  const int64_t columns = b.dims().back();
  const auto tall = a.layout.reshaped({a.size() / inner, inner});
  if (b.size() != inner * columns || !tall || !matrix_of(*tall) || tall->dims[0] * columns != c.size())
    return;
  a.layout = *tall;
  b.layout = b.layout.axes(b.layout.rank() - 2, b.layout.rank());
  c.layout = Layout::dense({tall->dims[0], columns}, c.layout.offset);
}

/// The step from each matrix of `view` to the next in the batch of `c`, if there is one such step.
std::optional<int64_t> batch_stride(const View& view, const View& c) {
  const Dims batch(c.dims().begin(), c.dims().end() - 2);
  const auto loops = merge_loops(std::array{view.layout.axes(0, view.layout.rank() - 2).broadcast(batch)});
  if (loops.empty()) return 0;
  return loops.size() == 1 && loops[0].strides[0] >= 0 ? std::optional(loops[0].strides[0]) : std::nullopt;
}

/// Copies `view` if cuBLAS could not walk its batch.
Product::Matrix batched(SegmentBuilder& steps, View& view, const View& c) {
  if (!batch_stride(view, c)) {
    Dims dims = c.dims();
    std::copy(view.dims().end() - 2, view.dims().end(), dims.end() - 2);
    view = steps.dense(view.with(view.layout.broadcast(dims)));
  }
  const auto matrix = matrix_of(view.layout);
  if (!matrix) throw CannotRun{"a matrix has 2^31 or more rows or columns"};
  return {matrix->leading, matrix->is_transposed, batch_stride(view, c).value_or(0)};
}

}  // namespace

void add_product(SegmentBuilder& steps, View c, View a, View b, float alpha, float beta) {
  if (!matrix_of(a.layout)) a = steps.dense(a);
  if (!matrix_of(b.layout)) b = steps.dense(b);
  stack_if_even(c, a, b);
  const int64_t rows = c.dims().end()[-2];
  const int64_t columns = c.dims().back();
  // Read as column-major, each matrix is its transpose, and the transpose of `a * b` is that of `b` times
  // that of `a`.
  const Product product{c.element,
                        columns,
                        rows,
                        a.dims().back(),
                        c.size() / (rows * columns),
                        alpha,
                        beta,
                        {columns, false, rows * columns},
                        batched(steps, b, c),
                        batched(steps, a, c)};
  steps.add_launch({c, b, a}, [call = steps.queue()->device().prepare(product).queue](
                                  Device&, const Memory& memory) { call(memory); });
}

}  // namespace shapewright::exec::gpu
