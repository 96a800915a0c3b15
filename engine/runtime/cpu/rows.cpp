// Ops that work along some axes: softmax, norms, reductions and TopK. Each gets those axes as dense rows.
#include "engine/runtime/cpu/rows.h"

#include "engine/ops/reduce/reduce.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/top_k.h"
#include "engine/runtime/cpu/tiles.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec {
namespace {

constexpr int64_t kTileElements = int64_t{1} << 14;

/// A step that makes each row of `views[0]` of one of `views[1]`. Both are dense.
template <class Kernel>
void add_rows(SegmentBuilder& steps, const std::vector<View>& views, int64_t length, int64_t cost,
              Kernel kernel) {
  const int64_t count = views[1].size() / length;
  steps.add(views, [=, made = views[0].size() / count, &threads = steps.threads()](Operands at) {
    threads.for_ranges(count, count * length * cost, [&](int64_t begin, int64_t end, int) {
      kernel(floats(at[0]) + begin * made, Rows{floats(at[1]) + begin * length, end - begin, length}, at);
    });
  });
}

/// `source` is `[outer, length, inner]` and `result` is `[outer, inner]`, both dense.
void add_column_fold(SegmentBuilder& steps, const View& result, const View& source, int64_t inner,
                     Fold fold) {
  const int64_t outer = result.size() / inner;
  const int64_t length = source.size() / result.size();
  const Dims cuts = even_cuts(
      inner, outer == 1 && steps.threads().shares(4 * source.size()) ? steps.threads().count() : 1, 16);
  steps.add({result, source}, [=, parts = std::ssize(cuts) - 1, kernel = row_kernels().fold_columns,
                               &threads = steps.threads()](Operands at) {
    threads.for_ranges(outer * parts, 4 * outer * length * inner, [&](int64_t begin, int64_t end, int) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t first = cuts[index % parts];
        kernel({floats(at[0]) + index / parts * inner + first,
                static_cast<size_t>(cuts[index % parts + 1] - first)},
               {floats(at[1]) + index / parts * length * inner + first, length, inner}, fold);
      }
    });
  });
}

int64_t size_from(const Dims& dims, size_t axis) { return element_count(std::span(dims).subspan(axis)); }

bool softmax(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  const auto [begin, end] = softmax_axes(node.op);
  const size_t moved = end - 1;
  const View turned = node.input(0).swapped_with_last(moved);
  const size_t first = turned.layout.rank() - (end - begin);
  const bool takes_logarithm = node.op.node().is("LogSoftmax");
  if (!node.steps.works_on_device)
    return set_result(node, add_softmax(node.steps, turned, first, takes_logarithm).swapped_with_last(moved));
  const View source = node.steps.dense(turned);
  const View result = node.steps.temporary(source.element, source.dims());
  gpu::add_softmax(node.steps, {result, source}, size_from(source.dims(), first), takes_logarithm);
  return set_result(node, result.swapped_with_last(moved));
}

bool reduce(Lowering& node, const std::vector<bool>& reduced, Fold fold) {
  return is_narrow_float(node.op.element(0)) &&
         set_result(node, add_fold(node.steps, node.input(0), reduced, fold));
}

TunedKernel reduction(Fold fold) {
  return [=](Lowering& node) { return reduce(node, reduced_axes(node.op), fold); };
}

TunedKernel global_pool(Fold fold) {
  return [=](Lowering& node) { return reduce(node, axes_from(2, node.input_dims(0).size()), fold); };
}

bool layer_normalization(Lowering& node) {
  OpContext& op = node.op;
  if (!node.has_tuned_floats() || op.has_output(1) || op.has_output(2) || !op.has_input(1)) return false;
  const bool subtracts_mean = op.node().is("LayerNormalization");
  const Dims& dims = node.input_dims(0);
  const int64_t length = size_from(dims, normalized_axes(op).begin);
  std::vector<View> factors;
  for (size_t index = 1; index <= 2 && op.has_input(index); ++index) {
    const Dims& own = node.input_dims(index);
    if (element_count(own) != length || size_from(dims, dims.size() - own.size()) != length) return false;
    factors.push_back(node.dense_input(index));
  }
  const float epsilon = normalization_epsilon(op);
  if (!node.steps.works_on_device)
    return set_result(node,
                      add_normalization(node.steps, node.input(0), length, factors, epsilon, subtracts_mean));
  factors.insert(factors.begin(), {node.output(0), node.dense_input(0)});
  gpu::add_normalization(node.steps, factors, length, epsilon, subtracts_mean);
  return true;
}

/// Also `GroupNormalization`, whose scale and bias are for each channel from opset 21 on.
bool instance_normalization(Lowering& node) {
  const OpContext& op = node.op;
  const bool has_groups = op.node().is("GroupNormalization");
  if (!node.has_tuned_floats() || !op.has_input(1) || !op.has_input(2) || (has_groups && op.opset() < 21))
    return false;
  SegmentBuilder& steps = node.steps;
  const Dims& dims = node.input_dims(0);
  const int64_t groups = has_groups ? op.int_attribute("num_groups") : dims[1];
  const View x = steps.reshaped(node.input(0), {dims[0], groups, dims[1] / groups, size_from(dims, 2)});
  const auto mean = [&](const View& view) {
    return add_fold(steps, add_fold(steps, view, axes_from(3, 4), Fold::mean), axes_from(2, 4), Fold::mean);
  };
  const auto per_channel = [&](size_t index) {
    return element_count(node.input_dims(index)) == 1
               ? sized_input(node, index, {})
               : sized_input(node, index, {groups, dims[1] / groups, 1});
  };
  const View centre = mean(x);
  const View distance = add_map(steps, Map::subtract, {x, centre});
  const View variance = add_map(
      steps, Map::add,
      {mean(add_map(steps, Map::multiply, {distance, distance})), steps.scalar(normalization_epsilon(op))});
  const View factor =
      add_map(steps, Map::divide, {per_channel(1), add_map(steps, Map::square_root, {variance})});
  return set_result(node, add_map(steps, Map::multiply_add, {distance, factor, per_channel(2)}));
}

bool top_k(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  const TopKAttributes form(node.op);
  const int64_t length = node.input_dims(0)[form.axis];
  if (node.op.element(0) != ElementType::float32 || length > INT32_MAX) return false;
  const View source = steps.dense(node.input(0).swapped_with_last(form.axis));
  Dims dims = source.dims();
  const int64_t k = dims.back() = node.op.output_dims(0)[form.axis];
  const int64_t count = source.size() / length;
  std::vector<TopK> workers;
  while (std::ssize(workers) < std::min<int64_t>(steps.threads().count(), count))
    workers.emplace_back(length, k, form.largest);
  const View values = steps.temporary(ElementType::float32, dims);
  const View indices = steps.temporary(ElementType::int64, dims);
  const View scratch =
      steps.temporary(ElementType::uint64, {std::ssize(workers), workers[0].scratch_words()});
  steps.add({source, values, indices, scratch}, [=, &threads = steps.threads()](Operands at) {
    threads.for_ranges(count, count * (4 * length + 400 * k), [&](int64_t begin, int64_t end, int worker) {
      const TopK& select = workers[static_cast<size_t>(worker)];
      for (int64_t row = begin; row < end; ++row) {
        select(floats(at[0]) + row * length, floats(at[1]) + row * k,
               reinterpret_cast<int64_t*>(at[2]) + row * k,
               reinterpret_cast<uint64_t*>(at[3]) + worker * select.scratch_words());
      }
    });
  });
  node.set_output(0, values.swapped_with_last(form.axis));
  if (node.op.has_output(1)) node.set_output(1, indices.swapped_with_last(form.axis));
  return true;
}

}  // namespace

std::vector<bool> axes_from(size_t first, size_t rank) {
  std::vector<bool> marks(rank);
  for (size_t axis = first; axis < rank; ++axis) marks[axis] = true;
  return marks;
}

View add_fold(SegmentBuilder& steps, const View& source, const std::vector<bool>& reduced, Fold fold) {
  // The axes stay in their order in memory, if those that are folded are neighbours there.
  AxisOrder order = source.layout.order();
  Dims dims = source.dims();
  const auto is_folded = [&](size_t axis) { return reduced[axis] && dims[axis] > 1; };
  const auto first = std::ranges::find_if(order, is_folded);
  if (first == order.end()) return converted(steps, source);
  const auto end =
      std::find_if(first, order.end(), [&](size_t axis) { return !reduced[axis] && dims[axis] > 1; });
  int64_t inner = 1;
  for (const size_t axis : std::span(end, order.end())) inner *= dims[axis];
  if (std::any_of(end, order.end(), is_folded)) {
    std::ranges::stable_sort(order, {}, is_folded);
    inner = 1;
  }
  const View rows = steps.dense(converted(steps, source), order);
  for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = reduced[axis] ? 1 : dims[axis];
  const View result = steps.temporary(ElementType::float32, dims, order);
  if (inner > 1) {
    add_column_fold(steps, result, rows, inner, fold);
  } else {
    add_rows(
        steps, {result, rows}, rows.size() / result.size(), 4,
        [fold, kernel = row_kernels().fold_rows](float* to, Rows some, Operands) { kernel(to, some, fold); });
  }
  return result;
}

View add_softmax(SegmentBuilder& steps, const View& source, size_t first, bool takes_logarithm) {
  // As the source of a chain, so that it is dropped if a kernel for all of an attention takes its place.
  const View rows = steps.dense(converted(steps, source));
  const int64_t length = size_from(source.dims(), first);
  const int64_t count = source.size() / length;
  const int64_t cost = 24 * source.size();
  const int64_t workers = steps.threads().shares(cost) ? steps.threads().count() : 1;
  const Tiling tiling{
      1, even_cuts(count, rounded_up(divided_up(source.size(), kTileElements), workers)), {0, length}, cost};
  const auto kernel = takes_logarithm ? row_kernels().log_softmax : row_kernels().softmax;
  return steps.reshaped(
      add_tiles(steps, ElementType::float32, tiling, {rows},
                [=](const TileTask& task) {
                  kernel(floats(task.result),
                         {floats(task.reads[0]) + task.tile.row * length, task.tile.rows, length});
                }),
      source.dims());
}

View add_normalization(SegmentBuilder& steps, const View& source, int64_t length,
                       std::span<const View> factors, float epsilon, bool subtracts_mean) {
  std::vector<View> views{steps.temporary(ElementType::float32, source.dims()),
                          steps.dense(converted(steps, source))};
  for (const View& factor : factors)
    views.push_back(steps.dense(converted(steps, sized(steps, factor, {length}))));
  add_rows(steps, views, length, 12,
           [=, count = factors.size(), normalize = row_kernels().normalize](float* result, Rows rows,
                                                                            Operands at) {
             normalize(result, rows,
                       {epsilon, subtracts_mean, count > 0 ? floats(at[2]) : nullptr,
                        count > 1 ? floats(at[3]) : nullptr});
           });
  return views[0];
}

View input_as_rows(Lowering& node, const std::vector<bool>& is_in_row) {
  const View input = node.input(0);
  return node.steps.dense(input.with(input.layout.with_last(is_in_row)));
}

void add_shared_row_kernels(TunedKernels& kernels) {
  kernels.insert({{"LayerNormalization", layer_normalization},
                  {"LogSoftmax", softmax},
                  {"RMSNormalization", layer_normalization},
                  {"Softmax", softmax}});
}

void add_row_kernels(TunedKernels& kernels) {
  add_shared_row_kernels(kernels);
  kernels.insert({
      {"GlobalAveragePool", global_pool(Fold::mean)},
      {"GlobalMaxPool", global_pool(Fold::maximum)},
      {"GroupNormalization", instance_normalization},
      {"InstanceNormalization", instance_normalization},
      {"ReduceMax", reduction(Fold::maximum)},
      {"ReduceMean", reduction(Fold::mean)},
      {"ReduceMin", reduction(Fold::minimum)},
      {"ReduceSum", reduction(Fold::sum)},
      {"SimplifiedLayerNormalization", layer_normalization},
      {"TopK", top_k},
  });
}

}  // namespace shapewright::exec
