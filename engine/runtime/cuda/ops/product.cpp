#include "engine/runtime/cpu/blas.h"
#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/cuda/ops/shared_steps.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec::gpu {
namespace {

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
  const auto matrix = exec::Product::matrix(view.layout);
  return {matrix.leading, matrix.is_transposed, batch_stride(view, c).value_or(0)};
}

}  // namespace

void add_product(SegmentBuilder& steps, const View& c, View a, View b, float alpha, float beta) {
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
