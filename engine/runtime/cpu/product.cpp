#include "engine/runtime/cpu/product.h"

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/tiles.h"
#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {
namespace {

/// So much of a panel stays in the second-level cache, beside the rows that meet it.
constexpr int64_t kMostDepth = 512;
constexpr int64_t kTileRows = 192;
constexpr int64_t kTileElements = int64_t{1} << 15;
/// Up to so many rows read narrow weights as they are. More share the cost of widening them.
constexpr int64_t kFewRows = 3;

Tiling tiling_of(const Threads& threads, int64_t matrices, int64_t rows, int64_t columns, int64_t depth) {
  const int64_t width = product_kernels().panel_width;
  const int64_t cost = matrices * (rows + 8) * columns * depth / 2;
  int64_t bands = divided_up(rows, std::max(kTileRows, kTileElements / std::max(columns, depth)));
  int64_t groups = divided_up(columns, rounded_up(kTileElements / divided_up(rows, bands), width));
  // Each thread reads all of the operand that is not cut, so the larger one is.
  if (const int64_t count = threads.count(); threads.shares(cost) && matrices * bands * groups % count != 0) {
    const bool cuts_columns = columns >= rows && (divided_up(columns, width) % count == 0 ||
                                                  columns > 8 * width * count || rows < 8 * count);
    int64_t& parts = cuts_columns ? groups : bands;
    if (matrices < 4 * count) parts = rounded_up(parts, count);
  }
  return {matrices, even_cuts(rows, bands, 2), even_cuts(columns, groups, width), cost};
}

Matrix matrix_of(const Layout& layout, const std::byte* first = nullptr) {
  return {reinterpret_cast<const float*>(first), layout.strides.end()[-2],
          layout.dims.back() == 1 ? 1 : layout.strides.back()};
}

Layout batch_of(const View& view) { return view.layout.axes(0, view.layout.rank() - 2); }

/// The rows of all matrices of `a` as one matrix.
View as_one_matrix(SegmentBuilder& steps, const View& a) {
  return steps.reshaped(a, {a.size() / a.dims().back(), a.dims().back()});
}

View zeros(SegmentBuilder& steps, const Dims& dims) {
  const View result = steps.temporary(ElementType::float32, dims);
  steps.copy(result, steps.scalar(0));
  return result;
}

struct PanelledProduct {
  void operator()(const TileTask& task) const {
    const Tile& tile = task.tile;
    const int64_t width = kernels.panel_width;
    const Matrix rows{floats(task.reads[0]) + tile.row * a.row, a.row, a.column};
    const std::byte* panel = task.reads[1] + tile.column * format.bytes(depth);
    for (int64_t column = 0; column < tile.columns; column += width, panel += width * format.bytes(depth)) {
      float* c = floats(task.result) + column;
      const int64_t columns = std::min(width, tile.columns - column);
      if (!goes_by_rows) {
        multiply({c, tile.columns, rows, nullptr, width, tile.rows, columns, 0}, panel, floats(task.scratch));
        continue;
      }
      for (int64_t row = 0; row < tile.rows; ++row)
        kernels.multiply_packed(c + row * tile.columns, columns, rows.data + row * a.row, panel, format,
                                depth);
    }
  }

  void multiply(PanelProduct part, const std::byte* panel, float* widened) const {
    for (int64_t first = 0; first < depth; first += step, part.a.data += step * a.column) {
      part.depth = std::min(step, depth - first);
      part.accumulates = first > 0;
      if (format.bits < 32) kernels.unpack(widened, panel, format, part.depth);
      part.b = format.bits < 32 ? widened : reinterpret_cast<const float*>(panel);
      panel += kernels.panel_width * format.bytes(part.depth);
      part.ahead = panel;
      part.ahead_bytes = fetches_ahead ? kernels.panel_width * format.bytes(step) : 0;
      kernels.multiply(part);
    }
  }

  ProductKernels kernels;
  Matrix a;
  PanelFormat format;
  int64_t depth;
  int64_t step;  // of the depth
  bool goes_by_rows;
  bool fetches_ahead;
};

struct StridedProduct {
  void operator()(const TileTask& task) const {
    const Tile& tile = task.tile;
    Matrix left = a;
    Matrix right = b;
    for_each_offset(batch, task.matrix, task.matrix + 1, [&](const Offsets& at) {
      left.data = floats(task.reads[0]) + at[0] + tile.row * a.row;
      right.data = floats(task.reads[1]) + at[1] + tile.column * b.column;
    });
    float* c = floats(task.result);
    if (tile.rows <= kFewRows && a.column == 1 && b.row == 1 && depth >= kernels.lanes) {
      for (int64_t row = 0; row < tile.rows; ++row)
        kernels.multiply_columns(c + row * tile.columns, tile.columns, left.data + row * a.row, right, depth);
      return;
    }
    const int64_t width = kernels.panel_width;
    for (int64_t column = 0; column < tile.columns; column += width) {
      const int64_t columns = std::min(width, tile.columns - column);
      // Rows that lie far apart would evict each other, if many strips read them.
      const bool is_in_place =
          b.column == 1 && columns % kernels.lanes == 0 && (b.row <= width || tile.rows <= 24);
      for (int64_t first = 0; first < depth; first += kMostDepth) {
        const int64_t count = std::min(kMostDepth, depth - first);
        const float* panel = right.data + column * b.column + first * b.row;
        if (!is_in_place) kernels.pack(floats(task.scratch), width, {panel, b.row, b.column}, count, columns);
        kernels.multiply({c + column,
                          tile.columns,
                          {left.data + first * a.column, a.row, a.column},
                          is_in_place ? panel : floats(task.scratch),
                          is_in_place ? b.row : width,
                          tile.rows,
                          columns,
                          count,
                          first > 0});
      }
    }
  }

  ProductKernels kernels;
  std::vector<Loop> batch;
  Matrix a;
  Matrix b;
  int64_t depth;
};

}  // namespace

Dims product_dims(const View& a, const View& b) {
  Dims dims = broadcast_dims(std::array{a.with(batch_of(a)), b.with(batch_of(b))});
  dims.insert(dims.end(), {a.dims().end()[-2], b.dims().back()});
  return dims;
}

View add_panels(SegmentBuilder& steps, View matrix) {
  if (matrix.element != ElementType::float16) matrix = converted(steps, matrix);
  const int64_t width = product_kernels().panel_width;
  const int64_t depth = matrix.dims()[0];
  const int64_t whole = matrix.dims()[1] / width;
  const int64_t rest = matrix.dims()[1] % width;
  const View panels = steps.temporary(matrix.element, {whole + (rest > 0 ? 1 : 0), depth, width});
  const Dims& strides = matrix.layout.strides;
  const Layout source{panels.dims(), {width * strides[1], strides[0], strides[1]}, matrix.layout.offset};
  steps.copy(panels.with(panels.layout.sliced(0, 0, whole)), matrix.with(source.sliced(0, 0, whole)));
  if (rest == 0) return panels;
  const Layout last = panels.layout.sliced(0, whole, 1);
  steps.copy(panels.with(last), zero_of(steps, matrix.element));
  steps.copy(panels.with(last.sliced(2, 0, rest)),
             matrix.with(source.sliced(0, whole, 1).sliced(2, 0, rest)));
  return panels;
}

View add_product(SegmentBuilder& steps, View a, const Panelled& b) {
  Dims dims = a.dims();
  dims.back() = b.columns;
  a = as_one_matrix(steps, converted(steps, a));
  const int64_t rows = a.dims()[0];
  const ProductKernels kernels = product_kernels();
  const bool is_large = b.columns * b.format.bytes(b.depth) > kTileElements;
  const bool goes_by_rows =
      b.depth % b.format.block == 0 && (b.format.bits < 32 ? rows <= kFewRows : rows == 1 && is_large);
  if (goes_by_rows) a = steps.dense(a);
  const int64_t step = rounded_up(divided_up(b.depth, divided_up(b.depth, kMostDepth)), b.format.block);
  Tiling tiling = tiling_of(steps.threads(), 1, rows, b.columns, b.depth);
  if (b.format.bits < 32) tiling.scratch_bytes = step * kernels.panel_width * int64_t{sizeof(float)};
  const PanelledProduct product{kernels, matrix_of(a.layout), b.format, b.depth,
                                step,    goes_by_rows,        is_large};
  return steps.reshaped(add_tiles(steps, ElementType::float32, std::move(tiling), {a, b.bytes}, product),
                        dims);
}

View add_product(SegmentBuilder& steps, View a, View b) {
  const Dims dims = product_dims(a, b);
  Dims batch(dims.begin(), dims.end() - 2);
  if (a.size() == 0 || b.size() == 0) return zeros(steps, dims);
  a = converted(steps, a);
  b = converted(steps, b);
  const int64_t depth = a.dims().back();
  // Matrices that lie evenly, and all meet the same `b`, are one tall matrix.
  if (const auto tall = a.layout.reshaped({a.size() / depth, depth}); tall && batch_of(b).size() == 1) {
    a.layout = *tall;
    b.layout = b.layout.axes(b.layout.rank() - 2, b.layout.rank());
    batch.clear();
  }
  const ProductKernels kernels = product_kernels();
  Tiling tiling = tiling_of(steps.threads(), element_count(batch), a.dims().end()[-2], dims.back(), depth);
  tiling.scratch_bytes = std::min(depth, kMostDepth) * kernels.panel_width * int64_t{sizeof(float)};
  const StridedProduct product{
      kernels, merge_loops(std::array{batch_of(a).broadcast(batch), batch_of(b).broadcast(batch)}),
      matrix_of(a.layout), matrix_of(b.layout), depth};
  return steps.reshaped(add_tiles(steps, ElementType::float32, std::move(tiling), {a, b}, product), dims);
}

View add_product(Lowering& node, const View& a, Binding& operand, const Dims& dims,
                 const Arrangement& arrange) {
  if (!node.is_weight(operand) || dims.size() != 2 || element_count(dims) == 0)
    return add_product(node.steps, a, arrange(node.steps, node.view_of(operand)));
  const View panels =
      node.prepared("panels", {&operand}, [&](SegmentBuilder& steps, std::span<const View> given) {
        return add_panels(steps, arrange(steps, given[0]));
      });
  return add_product(node.steps, a, {panels, {bit_width(panels.element)}, dims[0], dims[1]});
}

}  // namespace shapewright::exec
