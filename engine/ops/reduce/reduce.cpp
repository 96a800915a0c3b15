#include "engine/ops/reduce/reduce.h"

#include <algorithm>
#include <utility>

#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {
namespace {

enum class Fold : uint8_t { other, sum, product, min, max };

bool is_arg_reduction(const OpContext& op) { return op.node().op.starts_with("Arg"); }
bool keeps_axes(const OpContext& op) { return op.int_attribute("keepdims", 1) != 0; }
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
             : fold == Fold::min     ? minimum(result, next)
                                     : maximum(result, next);
  }
  if (!is_float(op.element(0)) || elements.size() <= 2 || fold == Fold::min || fold == Fold::max)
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
  if (!source || fold == Fold::other) return;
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

template <Fold kFold>
void reduce(OpContext& op) {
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
  reduce_contents(op, kFold, reduced);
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

void accumulate_exponentials(OpContext& op) {
  like_first_input(op);
  OpContext::axis(op.int_attribute("axis", 0), op.shape(0).size());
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

std::optional<Accumulation> accumulation(const OpContext& op) {
  const int64_t rank = std::ssize(op.shape(0));
  const auto axis = op.constant_integers(1);
  if (!axis || axis->size() != 1 || axis->front() < -rank || axis->front() >= rank) return std::nullopt;
  return Accumulation{OpContext::axis(axis->front(), op.shape(0).size()),
                      op.int_attribute("exclusive", 0) != 0, op.int_attribute("reverse", 0) != 0};
}

void add_reduce_ops(OpRegistry& ops) {
  ops.add("ReduceSum", reduce<Fold::sum>);
  ops.add("ReduceProd", reduce<Fold::product>);
  ops.add("ReduceMin", reduce<Fold::min>);
  ops.add("ReduceMax", reduce<Fold::max>);
  ops.add_all({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare",
               "ArgMax", "ArgMin"},
              reduce<Fold::other>);
  ops.add("CumSum", accumulate<Fold::sum>);
  ops.add("CumProd", accumulate<Fold::product>);
  ops.add("LogCumSumExp", accumulate_exponentials);
}

}  // namespace shapewright
