// Ops that work along some axes: softmax, norms, reductions and TopK. Each gets those axes as dense rows.
#include "engine/ops/reduce/reduce.h"
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec::gpu {
namespace {

RowKernel rows_of(const View& view, int64_t length) { return {view.size() / length, length, view.element}; }

struct Reduction {
  Function function;
  Before before = Before::nothing;
  After after = After::nothing;
};

void add_reduction(SegmentBuilder& steps, const View& result, const View& source, ElementType element,
                   const Reduction& how, int64_t parts, int64_t divisor) {
  const RowKernel rows{result.size(), source.size() / (result.size() / parts), source.element};
  add_kernel(steps, {result, source}, computing_on(element, [&]<class T>(T) {
               return Reduce<T>{rows, result.element, parts, how.function, how.before, how.after, divisor};
             }));
}

TunedKernel reduction(Reduction how) {
  return [=](Lowering& node) {
    // A few long rows would leave most of the device idle, so each is reduced in parts first.
    constexpr int64_t kLeastPart = 4096;
    constexpr int64_t kEnoughBlocks = 1024;
    const ElementType element = node.op.element(0);
    if (!is_number(element) || (how.after == After::square_root && !is_float(element))) return false;
    View source = input_as_rows(node, reduced_axes(node.op));
    const View result = node.output(0);
    const int64_t length = source.size() / result.size();
    const int64_t parts = std::min(length / kLeastPart, kEnoughBlocks / result.size());
    Reduction rest = how;
    if (parts > 1) {
      const View totals = node.steps.temporary(is_float(element) ? ElementType::float64 : ElementType::int64,
                                               {result.size(), parts});
      add_reduction(node.steps, totals, source, element, {how.function, how.before}, parts, 1);
      source = totals;
      rest.before = Before::nothing;
    }
    add_reduction(node.steps, result, source, element, rest, 1, length);
    return true;
  };
}

bool find_best(Lowering& node) {
  const Dims& dims = node.input_dims(0);
  if (!is_number(node.op.element(0)) || dims.empty()) return false;
  const ArgReduction form = arg_reduction(node.op);
  const View source = input_as_rows(node, reduced_axes(node.op));
  add_kernel(
      node.steps, {node.output(0), source},
      {FindBest{rows_of(source, dims[form.axis]), Order(source.element, form.largest), form.takes_last}});
  return true;
}

bool cumulative_sum(Lowering& node) {
  const ElementType element = node.op.element(0);
  // The plain kernel asks for an axis that is not known yet.
  const auto run = node.known(1) && is_number(element) ? accumulation(node.op) : std::nullopt;
  if (!run) return false;
  const View source = node.dense_input(0);
  const int64_t length = source.dims()[run->axis];
  add_kernel(node.steps, {node.output(0), source}, computing_on(element, [&]<class T>(T) {
               return Accumulate<T>{source.size() / length,
                                    length,
                                    element_count(std::span(source.dims()).subspan(run->axis + 1)),
                                    element,
                                    run->exclusive,
                                    run->reverse};
             }));
  return true;
}

/// Returns `places` in the order of the low `bits` of `keys`.
View sorted(SegmentBuilder& steps, const View& keys, const View& places, int bits) {
  Sort sort{keys.size(), bits};
  sort.scratch_bytes = steps.queue()->device().scratch_bytes(sort);
  View result = steps.temporary(places.element, places.dims());
  const View scratch = steps.temporary(ElementType::uint8, {static_cast<int64_t>(sort.scratch_bytes)});
  steps.add_launch({steps.temporary(keys.element, keys.dims()), result, keys, places, scratch},
                   [sort](Device& device, const Memory& memory) { device.sort(sort, memory); });
  return result;
}

}  // namespace

bool top_k(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  if (!is_number(node.op.element(0))) return false;
  const TopKAttributes form(node.op);
  const View source = steps.dense(node.input(0).swapped_with_last(form.axis));
  const int64_t length = source.dims().back();
  const Order order(source.element, form.largest);
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(source.size() / length - 1)));
  const bool with_row = row_bits > 0 && order.bits + row_bits <= 64;
  const View keys = steps.temporary(ElementType::uint64, {source.size()});
  View places = steps.temporary(ElementType::int64, {source.size()});
  add_kernel(steps, {keys, places, source}, {MakeKeys{source.size(), length, order, with_row}});
  places = sorted(steps, keys, places, order.bits + (with_row ? row_bits : 0));
  if (row_bits > 0 && !with_row) {
    add_kernel(steps, {keys, places}, {MakeRowKeys{source.size(), length}});
    places = sorted(steps, keys, places, row_bits);
  }
  Dims dims = source.dims();
  const int64_t k = dims.back() = node.op.output_dims(node.op.has_output(0) ? 0 : 1)[form.axis];
  const std::array results{steps.temporary(source.element, dims), steps.temporary(ElementType::int64, dims)};
  add_kernel(steps, {results[0], results[1], source, places},
             {TakeFirst{results[0].size(), length, k, static_cast<int>(source.width())}});
  for (size_t index = 0; const View& result : results) {
    if (node.op.has_output(index)) node.set_output(index, result.swapped_with_last(form.axis));
    ++index;
  }
  return true;
}

void add_softmax(SegmentBuilder& steps, const std::vector<View>& views, int64_t length,
                 bool takes_logarithm) {
  const RowKernel rows = rows_of(views[1], length);
  add_kernel(steps, views,
             rows.type == ElementType::float64 ? Kernel{Softmax<double>{rows, takes_logarithm}}
                                               : Kernel{Softmax<float>{rows, takes_logarithm}});
}

void add_normalization(SegmentBuilder& steps, const std::vector<View>& views, int64_t length, float epsilon,
                       bool subtracts_mean) {
  const RowKernel rows = rows_of(views[1], length);
  add_kernel(steps, views,
             rows.type == ElementType::float64 ? Kernel{Normalize<double>{rows, epsilon, subtracts_mean}}
                                               : Kernel{Normalize<float>{rows, epsilon, subtracts_mean}});
}

void add_reduction_ops(TunedKernels& ops) {
  ops.insert({
      {"ArgMax", find_best},
      {"ArgMin", find_best},
      {"CumSum", cumulative_sum},
      {"ReduceL1", reduction({Function::add, Before::absolute})},
      {"ReduceL2", reduction({Function::add, Before::square, After::square_root})},
      {"ReduceMax", reduction({Function::maximum})},
      {"ReduceMean", reduction({Function::add, Before::nothing, After::divide})},
      {"ReduceMin", reduction({Function::minimum})},
      {"ReduceProd", reduction({Function::multiply})},
      {"ReduceSum", reduction({Function::add})},
      {"ReduceSumSquare", reduction({Function::add, Before::square})},
  });
}

}  // namespace shapewright::exec::gpu
