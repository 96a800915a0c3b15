// Ops that work along some axes: softmax, norms and reductions. Each gets those axes as dense rows.
#include <utility>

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

/// `result` has an element for each part of `rows`. It is computed as on elements of type `element`.
void add_reduction(SegmentBuilder& steps, const View& result, const View& source, const RowKernel& rows,
                   ElementType element, const Reduction& how, int64_t divisor) {
  add_kernel(steps, {result, source}, computing_on(element, [&]<class T>(T) {
               return Reduce<T>{rows, result.element, how.function, how.before, how.after, divisor};
             }));
}

/// The totals of the parts, in the type that they are computed in.
View totals_of(SegmentBuilder& steps, const View& source, const RowKernel& parts, const Reduction& how) {
  const ElementType element = source.element;
  View totals = steps.temporary(element == ElementType::float64 ? element
                                : is_float(element)             ? ElementType::float32
                                                                : ElementType::int64,
                                {parts.items});
  add_reduction(steps, totals, source, parts, element, {how.function, how.before}, 1);
  return totals;
}

bool reduce(Lowering& node, const std::vector<bool>& reduced, Reduction how) {
  const ElementType element = node.op.element(0);
  if (!is_number(element) || (how.after == After::square_root && !is_float(element))) return false;
  View source = input_as_rows(node, reduced);
  const View result = node.output(0);
  const int64_t length = source.size() / result.size();
  if (const RowKernel parts = parts_of(source, length); parts.parts > 1) {
    source = totals_of(node.steps, source, parts, how);
    how.before = Before::nothing;
  }
  add_reduction(node.steps, result, source, rows_of(source, source.size() / result.size()), element, how,
                length);
  return true;
}

TunedKernel reduction(Reduction how) {
  return [=](Lowering& node) { return reduce(node, reduced_axes(node.op), how); };
}

TunedKernel global_pool(Reduction how) {
  return [=](Lowering& node) {
    std::vector<bool> reduced(node.input_dims(0).size(), true);
    reduced[0] = reduced[1] = false;
    return reduce(node, reduced, how);
  };
}

bool find_best(Lowering& node) {
  const Dims& dims = node.input_dims(0);
  if (!is_number(node.op.element(0)) || dims.empty()) return false;
  const ArgReduction form = arg_reduction(node.op);
  const View source = input_as_rows(node, reduced_axes(node.op));
  add_search(node.steps, node.output(0), source, Order(source.element, form.largest), form.takes_last);
  return true;
}

bool cumulative_sum(Lowering& node) {
  const ElementType element = node.op.element(0);
  // The plain kernel asks for an axis that is not known yet.
  const auto run = node.known(1) && is_number(element) ? accumulation(node.op) : std::nullopt;
  if (!run) return false;
  const View source = node.dense_input(0);
  const int64_t length = source.dims()[run->axis];
  const int64_t inner = element_count(std::span(source.dims()).subspan(run->axis + 1));
  std::vector views{node.output(0), source};
  const RowKernel parts = parts_of(source, length);
  const bool is_by_blocks = inner == 1 && length >= 4 * RowKernel::kTeam;
  if (is_by_blocks && parts.parts > 1) views.push_back(totals_of(node.steps, source, parts, {Function::add}));
  add_kernel(node.steps, views, computing_on(element, [&]<class T>(T) {
               if (is_by_blocks) return Kernel{AccumulateRows<T>{parts, run->exclusive, run->reverse}};
               return Kernel{Accumulate<T>{source.size() / length, length, inner, element, run->exclusive,
                                           run->reverse}};
             }));
  return true;
}

}  // namespace

RowKernel parts_of(const View& view, int64_t length) {
  constexpr int64_t kLeastPart = 4096;
  constexpr int64_t kEnoughBlocks = 1024;
  const int64_t rows = view.size() / length;
  const int64_t parts = std::max<int64_t>(std::min(length / kLeastPart, kEnoughBlocks / rows), 1);
  return {rows * parts, length, view.element, parts};
}

void add_search(SegmentBuilder& steps, const View& indices, const View& rows, const Order& order,
                bool prefers_last, const View* values) {
  const RowKernel parts = parts_of(rows, rows.size() / indices.size());
  FindBest kernel{parts, order, static_cast<int>(rows.width()), prefers_last, values != nullptr};
  std::vector views{indices, rows, indices};
  if (values) views.push_back(*values);
  if (parts.parts > 1) {
    views[2] = steps.temporary(ElementType::uint8, {parts.items, sizeof(FindBest::Candidate)});
    add_kernel(steps, views, {kernel});
    kernel.items = indices.size();
    kernel.joins = std::exchange(kernel.parts, 1);
  }
  add_kernel(steps, views, {kernel});
}

void add_softmax(SegmentBuilder& steps, const std::vector<View>& views, int64_t length,
                 bool takes_logarithm) {
  const RowKernel parts = parts_of(views[1], length);
  std::vector operands = views;
  const auto launch = [&](bool only_measures) {
    add_kernel(steps, operands, computing_on_floats(parts.type, [&]<class T>(T) {
                 return Softmax<T>{parts, takes_logarithm, only_measures};
               }));
  };
  if (parts.parts > 1) {
    operands.push_back(steps.temporary(ElementType::float64, {parts.items, 2}));
    launch(true);
  }
  launch(false);
}

void add_normalization(SegmentBuilder& steps, const std::vector<View>& views, int64_t length, float epsilon,
                       bool subtracts_mean) {
  const RowKernel rows = rows_of(views[1], length);
  add_kernel(steps, views, computing_on_floats(rows.type, [&]<class T>(T) {
               return Normalize<T>{rows, epsilon, subtracts_mean};
             }));
}

void add_reduction_ops(TunedKernels& ops) {
  ops.insert({
      {"ArgMax", find_best},
      {"ArgMin", find_best},
      {"CumSum", cumulative_sum},
      {"GlobalAveragePool", global_pool({Function::add, Before::nothing, After::divide})},
      {"GlobalMaxPool", global_pool({Function::maximum})},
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
