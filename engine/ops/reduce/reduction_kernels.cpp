// Reductions and running sums.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/reduce/reduce.h"

namespace shapewright::eval {
namespace {

enum class Fold : uint8_t { sum, mean, product, maximum, minimum, l1, l2, squares, log_sum };

/// Visits the input, with the offset of the output that each element goes to.
Walk walk_reduced(const Operands& operands) {
  const Dims dims = operands.dims(0);
  Dims kept = dims;
  for (size_t axis = 0; const bool reduced : reduced_axes(operands.op)) {
    if (reduced) kept[axis] = 1;
    ++axis;
  }
  return {dims, {broadcast_strides(kept, dims)}};
}

template <class T>
T identity_of(Fold fold, ElementType element) {
  if (fold == Fold::maximum) return least<T>(element);
  if (fold == Fold::minimum) return greatest<T>(element);
  return fold == Fold::product ? 1 : 0;
}

template <class T>
T combine(Fold fold, T total, T x) {
  switch (fold) {
    case Fold::product: return multiply(total, x);
    case Fold::maximum: return std::max(total, x);
    case Fold::minimum: return std::min(total, x);
    case Fold::l1: return add(total, magnitude(x));
    case Fold::l2:
    case Fold::squares: return add(total, multiply(x, x));
    default: return add(total, x);
  }
}

template <class T>
T conclude(Fold fold, T total, int64_t count) {
  // The spec gives no mean of no elements. That of ONNX Runtime is 0.
  if (count == 0 && fold == Fold::mean) return 0;
  switch (fold) {
    case Fold::mean: return total / static_cast<T>(count);
    case Fold::l2: return from_real<T>(std::sqrt(total));
    case Fold::log_sum: return from_real<T>(std::log(total));
    default: return total;
  }
}

Body reduce_by(Operands& operands, Fold fold) {
  const ElementType element = operands.op.element(0);
  const int64_t outputs = operands.output_count();
  return by_wide_type(element, [&]<class T>(T) -> Body {
    return [=, walk = walk_reduced(operands), count = operands.count(0) / outputs,
            input = operands.input<T>(0), output = operands.output<T>()](const Buffers& buffers) {
      const T* in = input(buffers);
      const std::span out(output(buffers), outputs);
      std::ranges::fill(out, identity_of<T>(fold, element));
      // As in ONNX Runtime, a maximum or minimum passes over a NaN unless it starts with it.
      const bool picks = fold == Fold::maximum || fold == Fold::minimum;
      int64_t started = 0;  // the outputs get their first elements in order
      walk.for_each([&](int64_t index, const Walk::Offsets& at) {
        const bool starts = picks && at[0] == started;
        out[at[0]] = starts ? in[index] : combine(fold, out[at[0]], in[index]);
        started += starts ? 1 : 0;
      });
      for (T& total : out) total = conclude(fold, total, count);
    };
  });
}

template <Fold Kind>
Body reduce(Operands& operands) {
  return reduce_by(operands, Kind);
}

/// Shifted by the greatest finite element, so that no exponential overflows.
Body log_sum_exp(Operands& operands) {
  const int64_t outputs = operands.output_count();
  return [=, walk = walk_reduced(operands), input = operands.input<double>(0),
          output = operands.output<double>(),
          peaks = operands.scratch<double>(outputs)](const Buffers& buffers) {
    const double* in = input(buffers);
    double* peak = peaks(buffers);
    double* out = output(buffers);
    std::fill_n(peak, outputs, std::numeric_limits<double>::lowest());
    std::fill_n(out, outputs, 0);
    walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      if (std::isfinite(in[index])) peak[at[0]] = std::max(peak[at[0]], in[index]);
    });
    walk.for_each(
        [&](int64_t index, const Walk::Offsets& at) { out[at[0]] += std::exp(in[index] - peak[at[0]]); });
    for (int64_t index = 0; index < outputs; ++index) out[index] = std::log(out[index]) + peak[index];
  };
}

Body arg_extreme(Operands& operands) {
  const Lines lines =
      operands.dims(0).empty() ? Lines(Dims{1}, 0) : Lines(operands.dims(0), operands.axis(0));
  if (lines.extent == 0) throw CannotRun{"its axis is empty"};
  const bool largest = operands.op.node().is("ArgMax");
  const bool last = operands.op.int_attribute("select_last_index", 0) != 0;
  return by_wide_type(operands.op.element(0), [&]<class T>(T) -> Body {
    return [=, input = operands.input<T>(0), output = operands.output<int64_t>()](const Buffers& buffers) {
      for (int64_t line = 0; line < lines.count(); ++line) {
        const T* in = input(buffers) + lines.start(line);
        int64_t best = 0;
        for (int64_t index = 1; index < lines.extent; ++index) {
          const T x = in[index * lines.inner];
          const T record = in[best * lines.inner];
          if ((largest ? x > record : x < record) || (last && x == record)) best = index;
        }
        output(buffers)[line] = best;
      }
    };
  });
}

template <class T>
Body accumulate_in(Operands& operands, const Accumulation& run) {
  const Lines lines(operands.dims(0), run.axis);
  const Fold fold = operands.op.node().is("CumSum") ? Fold::sum : Fold::product;
  return [=, input = operands.input<T>(0), output = operands.output<T>()](const Buffers& buffers) {
    const T* in = input(buffers);
    T* out = output(buffers);
    for (int64_t line = 0; line < lines.count(); ++line) {
      T total = fold == Fold::sum ? 0 : 1;
      for (int64_t step = 0, start = lines.start(line); step < lines.extent; ++step) {
        const int64_t at = start + (run.reverse ? lines.extent - 1 - step : step) * lines.inner;
        const T next = combine(fold, total, in[at]);
        out[at] = run.exclusive ? total : next;
        total = next;
      }
    }
  };
}

/// float32 rounds at every step, as in ONNX Runtime: a long sum would drift from it otherwise.
Body accumulate(Operands& operands) {
  operands.parameter(1);
  const auto run = accumulation(operands.op);
  if (!run) throw CannotRun{"its axis must be one integer in range"};
  const ElementType element = operands.op.element(0);
  if (element == ElementType::float32) return accumulate_in<float>(operands, *run);
  return is_float(element) ? accumulate_in<double>(operands, *run) : accumulate_in<int64_t>(operands, *run);
}

}  // namespace

void add_reduction_kernels(KernelTable& kernels) {
  kernels.add("ReduceSum", reduce<Fold::sum>);
  kernels.add("ReduceMean", reduce<Fold::mean>);
  kernels.add("ReduceProd", reduce<Fold::product>);
  kernels.add("ReduceMax", reduce<Fold::maximum>);
  kernels.add("ReduceMin", reduce<Fold::minimum>);
  kernels.add("ReduceL1", reduce<Fold::l1>);
  kernels.add("ReduceL2", reduce<Fold::l2>);
  kernels.add("ReduceSumSquare", reduce<Fold::squares>);
  kernels.add("ReduceLogSum", reduce<Fold::log_sum>);
  kernels.add("ReduceLogSumExp", log_sum_exp);
  kernels.add("ArgMax", arg_extreme);
  kernels.add("ArgMin", arg_extreme);
  kernels.add("CumSum", accumulate);
  kernels.add("CumProd", accumulate);
}

}  // namespace shapewright::eval
