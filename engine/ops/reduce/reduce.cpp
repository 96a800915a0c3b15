#include "engine/ops/reduce/reduce.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

/// Contents are followed through the first four.
enum class Fold : uint8_t { sum, product, maximum, minimum, mean, l1, l2, squares, log_sum, other };

bool is_arg_reduction(const OpContext& op) { return op.node().op.starts_with("Arg"); }
int64_t axes_input_since(const OpContext& op) { return op.node().op == "ReduceSum" ? 13 : 18; }

Shape axes_operand(const OpContext& op) {
  if (is_arg_reduction(op)) return {op.int_attribute("axis", 0)};
  return list_operand(op, 1, "axes", axes_input_since(op)).value_or(Shape{});
}

Element fold_elements(OpContext& op, Fold fold, const Contents& elements) {
  if (elements.empty())
    return fold == Fold::sum || fold == Fold::product ? Element::integer(fold == Fold::sum ? 0 : 1)
                                                      : Element{};
  const ElementArithmetic arithmetic(op, op.element(0));
  Element result = elements[0];
  for (const Element& next : std::span(elements).subspan(1)) {
    result = fold == Fold::sum       ? arithmetic.add(result, next)
             : fold == Fold::product ? arithmetic.multiply(result, next)
             : fold == Fold::minimum ? minimum(result, next)
                                     : maximum(result, next);
  }
  if (!is_float(op.element(0)) || elements.size() <= 2 || fold == Fold::minimum || fold == Fold::maximum)
    return result;
  // The order of a float sum or product is open. None rounds if all are counts and the result is exact.
  const auto is_count = [&](const Element& element) {
    return element.is_integer() && op.proves(ge(element.numerator, 0));
  };
  const bool exact = result.known() && op.proves(lt(result.numerator, 1 << 24));
  return exact && std::ranges::all_of(elements, is_count) ? result : Element{};
}

/// ONNX Runtime adds and multiplies integers in float64 and saturates, where the spec is exact or says
/// nothing. Constants that meet either are not followed. A size follows ONNX Runtime.
Element fold_integers(OpContext& op, Fold fold, const Contents& elements) {
  constexpr int64_t kExactInDouble = int64_t{1} << 53;
  const ElementType type = op.element(0);
  const ElementArithmetic wide(op, ElementType::int64);
  const auto is_inexact = [](const Element& element) {
    return !element.known() || ge(abs(element.numerator), kExactInDouble) == 1;
  };
  Element total = Element::integer(fold == Fold::sum ? 0 : 1);
  for (const Element& next : elements) {
    total = fold == Fold::sum ? wide.add(total, next) : wide.multiply(total, next);
    if (is_inexact(next) || is_inexact(total)) return {};
  }
  if (type == ElementType::int64) return total;
  if (total.numerator.is_constant()) return ElementArithmetic(op, type).cast(total, ElementType::float64);
  if (type != ElementType::int32) return {};
  return Element::integer(min(max(total.numerator, INT32_MIN), INT32_MAX));
}

void reduce_contents(OpContext& op, Fold fold, const std::vector<bool>& reduced) {
  const auto source = small_input(op, 0);
  if (!source || fold > Fold::minimum) return;
  Shape kept = op.shape(0);
  std::vector<int64_t> folded(kept.size(), 1);
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    if (reduced[axis]) folded[axis] = std::exchange(kept[axis], 1).offset();
  }
  fill_contents(op, kept, [&](const Index& base) {
    Contents elements;
    for_each_index(folded, [&](Index index) {
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] += base[axis];
      elements.push_back(source->at(index));
    });
    const bool combines = fold == Fold::sum || fold == Fold::product;
    return (combines && is_integer(op.element(0)) ? fold_integers : fold_elements)(op, fold, elements);
  });
}

bool is_noop(const OpContext& op, const Shape& axes) {
  return axes.empty() && op.int_attribute("noop_with_empty_axes", 0) != 0;
}

/// The output's shape under `keepdims`.
Shape shape_with_ones(OpContext& op) {
  Shape shape = op.shape(0);
  const bool is_countless = op.opset() >= axes_input_since(op) && op.has_input(1) && !op.integers(1);
  const Shape axes = is_countless ? Shape{} : axes_operand(op);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Expr& dim = shape[axis];
    if (dim == 1) continue;
    if (is_countless) {
      dim = op.fresh_size(Freshness::data, 0, max(dim, 1));
      continue;
    }
    const Expr is_reduced =
        axes.empty() ? Expr(is_noop(op, axes) ? 0 : 1) : names_axis(axes, axis, shape.size());
    const Expr size = select(is_reduced, 1, dim);
    dim = constants_of(axes) ? size : op.abbreviate(size, max(dim, 1));
  }
  return shape;
}

void reduce_by_computed_axes(OpContext& op) {
  if (keeps_axes(op)) return op.set_shape(0, shape_with_ones(op));
  const size_t rank = op.shape(0).size();
  const auto axes = op.integers(1);
  if (!axes || axes->size() > rank || !are_distinct_axes(op, *axes, rank)) {
    throw Undetermined{"its axes are not constant"};
  }
  op.set_shape(0, op.fresh_shape(rank - axes->size(), Freshness::data));
}

void define_reduction(OpContext& op, Fold fold) {
  op.set_element(0, is_arg_reduction(op) ? ElementType::int64 : op.element(0));
  if (op.opset() >= axes_input_since(op) && op.has_input(1) && !op.constant_integers(1)) {
    return reduce_by_computed_axes(op);
  }
  const Shape axes = axes_operand(op);
  if (!op.has_shape(0) && axes.empty() && !is_noop(op, axes) && !keeps_axes(op)) return op.set_shape(0, {});
  const std::vector<bool> reduced = reduced_axes(op);
  Shape kept;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis]) kept.push_back(op.shape(0)[axis]);
  }
  if (is_arg_reduction(op)) op.require(!is_empty(op.shape(0)) || is_empty(kept), "its axis is empty");
  op.set_shape(0, keeps_axes(op) ? shape_with_ones(op) : kept);
  reduce_contents(op, fold, reduced);
}

template <Fold kFold>
void reduce(OpContext& op) {
  define_reduction(op, kFold);
}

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
Body reduce_kernel(Operands& operands) {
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
  const ArgReduction pick = arg_reduction(operands.op);
  const Lines lines(operands.dims(0).empty() ? Dims{1} : operands.dims(0), pick.axis);
  if (lines.extent == 0) throw CannotRun{"its axis is empty"};
  return by_wide_type(operands.op.element(0), [&]<class T>(T) -> Body {
    return [=, input = operands.input<T>(0), output = operands.output<int64_t>()](const Buffers& buffers) {
      for (int64_t line = 0; line < lines.count(); ++line) {
        const T* in = input(buffers) + lines.start(line);
        int64_t best = 0;
        for (int64_t index = 1; index < lines.extent; ++index) {
          const T x = in[index * lines.inner];
          const T record = in[best * lines.inner];
          if ((pick.largest ? x > record : x < record) || (pick.takes_last && x == record)) best = index;
        }
        output(buffers)[line] = best;
      }
    };
  });
}

template <Fold kFold>
void accumulate(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_shape(0, op.shape(0, 1, SIZE_MAX));
  const auto source = small_input(op, 0);
  const auto run = source ? accumulation(op) : std::nullopt;
  if (!run) return;
  fill_contents(op, op.shape(0), [&](Index index) {
    const int64_t step = run->reverse ? -1 : 1;
    const int64_t end = index[run->axis] + (run->exclusive ? 0 : step);
    int64_t& place = index[run->axis];
    Contents elements;
    for (place = run->reverse ? source->dims[run->axis] - 1 : 0; place != end; place += step) {
      elements.push_back(source->at(index));
    }
    return fold_elements(op, kFold, elements);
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
Body accumulate_kernel(Operands& operands) {
  operands.parameter(1);
  const auto run = accumulation(operands.op);
  if (!run) throw CannotRun{"its axis must be one integer in range"};
  const ElementType element = operands.op.element(0);
  if (element == ElementType::float32) return accumulate_in<float>(operands, *run);
  return is_float(element) ? accumulate_in<double>(operands, *run) : accumulate_in<int64_t>(operands, *run);
}

}  // namespace

std::vector<bool> reduced_axes(const OpContext& op) {
  const size_t rank = op.shape(0).size();
  const Shape axes = axes_operand(op);
  const auto fixed = constants_of(axes);
  if (!fixed) throw Undetermined{"its axes are not constant"};
  if (rank == 0) return {};  // ONNX Runtime takes any axes for a scalar
  return axes.empty() ? std::vector<bool>(rank, !is_noop(op, axes)) : listed_axes(*fixed, rank);
}

// Both onnx and ONNX Runtime take any other number for 0.
bool keeps_axes(const OpContext& op) { return op.int_attribute("keepdims", 1) == 1; }

ArgReduction arg_reduction(const OpContext& op) {
  const size_t rank = op.shape(0).size();
  return {rank == 0 ? 0 : OpContext::axis(axes_operand(op)[0].offset(), rank), op.node().is("ArgMax"),
          op.int_attribute("select_last_index", 0) != 0};
}

std::optional<Accumulation> accumulation(const OpContext& op) {
  const int64_t rank = std::ssize(op.shape(0));
  const auto axis = op.constant_integers(1);
  if (!axis || axis->size() != 1 || axis->front() < -rank || axis->front() >= rank) return std::nullopt;
  return Accumulation{OpContext::axis(axis->front(), op.shape(0).size()),
                      op.int_attribute("exclusive", 0) != 0, op.int_attribute("reverse", 0) != 0};
}

OpList reduce_ops() {
  static constexpr Op kOps[] = {
      {"ReduceSum", reduce<Fold::sum>, reduce_kernel<Fold::sum>, Trait::reduction},
      {"ReduceProd", reduce<Fold::product>, reduce_kernel<Fold::product>, Trait::reduction},
      {"ReduceMax", reduce<Fold::maximum>, reduce_kernel<Fold::maximum>, Trait::reduction | Trait::exact},
      {"ReduceMin", reduce<Fold::minimum>, reduce_kernel<Fold::minimum>, Trait::reduction | Trait::exact},
      {"ReduceMean", reduce<Fold::mean>, reduce_kernel<Fold::mean>, Trait::reduction},
      {"ReduceL1", reduce<Fold::l1>, reduce_kernel<Fold::l1>, Trait::reduction},
      {"ReduceL2", reduce<Fold::l2>, reduce_kernel<Fold::l2>, Trait::reduction},
      {"ReduceSumSquare", reduce<Fold::squares>, reduce_kernel<Fold::squares>, Trait::reduction},
      {"ReduceLogSum", reduce<Fold::log_sum>, reduce_kernel<Fold::log_sum>, Trait::reduction},
      {"ReduceLogSumExp", reduce<Fold::other>, log_sum_exp, Trait::reduction},
      {"ArgMax", reduce<Fold::other>, arg_extreme, Trait::reduction | Trait::exact},
      {"ArgMin", reduce<Fold::other>, arg_extreme, Trait::reduction | Trait::exact},
      {"CumSum", accumulate<Fold::sum>, accumulate_kernel},
      {"CumProd", accumulate<Fold::product>, accumulate_kernel},
  };
  return kOps;
}

}  // namespace shapewright
