// Ops that work along some axes: softmax, norms, reductions and TopK. Each gets those axes as dense rows.
#include "engine/runtime/cpu/simd/rows.h"

#include "engine/ops/reduce/reduce.h"
#include "engine/runtime/cpu/elementwise.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/top_k.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec {
namespace {

using RowKernel = void (*)(float*, Rows);

/// A step over the rows of `views[1]`, which make those of `views[0]`. Both are dense.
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

void add_rows(SegmentBuilder& steps, const View& result, const View& source, int64_t length, int64_t cost,
              RowKernel kernel) {
  add_rows(steps, {result, source}, length, cost,
           [kernel](float* to, Rows rows, Operands) { kernel(to, rows); });
}

int64_t size_from(const Dims& dims, size_t axis) { return element_count(std::span(dims).subspan(axis)); }

bool softmax(Lowering& node) {
  if (!node.has_tuned_floats()) return false;
  const auto [begin, end] = softmax_axes(node.op);
  const size_t moved = end - 1;
  const View source = node.steps.dense(node.input(0).swapped_with_last(moved));
  const View result = node.steps.temporary(source.element, source.dims());
  const int64_t length = size_from(source.dims(), source.layout.rank() - (end - begin));
  const bool takes_logarithm = node.op.node().is("LogSoftmax");
  if (node.steps.works_on_device) {
    gpu::add_softmax(node.steps, {result, source}, length, takes_logarithm);
  } else {
    add_rows(node.steps, result, source, length, 24,
             takes_logarithm ? row_kernels().log_softmax : row_kernels().softmax);
  }
  node.set_output(0, result.swapped_with_last(moved));
  return true;
}

bool reduce(Lowering& node, const std::vector<bool>& reduced, RowKernel kernel) {
  if (node.op.element(0) != ElementType::float32) return false;
  const View source = input_as_rows(node, reduced);
  const View result = node.output(0);
  add_rows(node.steps, result, source, source.size() / result.size(), 4, kernel);
  return true;
}

TunedKernel reduction(RowKernel RowKernels::*kernel) {
  return [=](Lowering& node) { return reduce(node, reduced_axes(node.op), row_kernels().*kernel); };
}

TunedKernel global_pool(RowKernel RowKernels::*kernel) {
  return [=](Lowering& node) {
    std::vector<bool> reduced(node.input_dims(0).size());
    for (size_t axis = 2; axis < reduced.size(); ++axis) reduced[axis] = true;
    return reduce(node, reduced, row_kernels().*kernel);
  };
}

/// `views` are the result and the input, and perhaps a scale and a bias for each element of a row.
void add_normalization(Lowering& node, const std::vector<View>& views, int64_t length, bool subtracts_mean) {
  const float epsilon = normalization_epsilon(node.op);
  if (node.steps.works_on_device)
    return gpu::add_normalization(node.steps, views, length, epsilon, subtracts_mean);
  add_rows(
      node.steps, views, length, 12,
      [=, count = views.size(), normalize = row_kernels().normalize](float* result, Rows rows, Operands at) {
        normalize(result, rows,
                  {epsilon, subtracts_mean, count > 2 ? floats(at[2]) : nullptr,
                   count > 3 ? floats(at[3]) : nullptr});
      });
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
  factors.insert(factors.begin(), {node.output(0), node.dense_input(0)});
  add_normalization(node, factors, length, subtracts_mean);
  return true;
}

bool instance_normalization(Lowering& node) {
  if (!node.is_float32() || !node.op.has_input(1) || !node.op.has_input(2)) return false;
  const View result = node.output(0);
  add_normalization(node, {result, node.dense_input(0)}, size_from(result.dims(), 2), true);
  Dims per_channel(result.layout.rank() - 1, 1);
  per_channel[0] = result.dims()[1];
  add_map(node.steps, Map::multiply_add,
          {result, result, node.steps.reshaped(node.input(1), per_channel),
           node.steps.reshaped(node.input(2), per_channel)});
  return true;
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
      {"GlobalAveragePool", global_pool(&RowKernels::mean)},
      {"GlobalMaxPool", global_pool(&RowKernels::maximum)},
      {"InstanceNormalization", instance_normalization},
      {"ReduceMax", reduction(&RowKernels::maximum)},
      {"ReduceMean", reduction(&RowKernels::mean)},
      {"ReduceMin", reduction(&RowKernels::minimum)},
      {"ReduceSum", reduction(&RowKernels::sum)},
      {"TopK", top_k},
  });
}

}  // namespace shapewright::exec
