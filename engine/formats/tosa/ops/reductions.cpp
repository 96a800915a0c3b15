// Ops along an axis: reductions, softmax, normalisations, running sums and `TopK`.
#include <algorithm>
#include <cmath>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

using Axes = std::vector<size_t>;

/// TOSA multiplies only floats along an axis.
Result integer_product(TosaFunction& to, Result x, size_t axis) {
  for (int64_t count = to.fixed(x->shape[axis], "the length of its axis"); count > 1;) {
    Integers amounts(2 * x->rank());
    amounts[2 * axis + 1] = count % 2;
    x = to.pad(x, amounts, 1);
    count = (count + 1) / 2;
    x = to.pointwise("mul", {to.cut(x, axis, 0, count), to.cut(x, axis, count, count)});
  }
  return x;
}

Result reduced(TosaFunction& to, std::string name, Result x, const Axes& axes) {
  if (x->element == boolean) name = name == "reduce_max" ? "reduce_any" : "reduce_all";
  for (const size_t axis : axes) {
    x = name == "reduce_product" && !is_float(x->element) ? integer_product(to, x, axis)
                                                          : to.along(name, x, axis);
  }
  return x;
}

/// In a type that can hold a long sum.
Result widened(TosaFunction& to, Result x) { return to.cast(x, is_float(x->element) ? float32 : int32); }

Result mean(TosaFunction& to, Result x, const Axes& axes) {
  Result total = reduced(to, "reduce_sum", x, axes);
  int64_t count = 1;
  for (const size_t axis : axes) {
    count *= x->shape[axis].constant().value_or(1);
    if (!x->shape[axis].constant())
      total = quotient(to, total, to.cast(size_as_data(to, x->shape[axis]), x->element));
  }
  return count == 1 ? total : quotient(to, total, to.like(static_cast<double>(count), x));
}

/// `x` less its maximum, and the sum of the exponentials of that.
struct Exponentials {
  Exponentials(TosaFunction& to, Result x, const Axes& axes)
      : most(reduced(to, "reduce_max", x, axes)),
        shifted(to.pointwise("sub", {x, most})),
        powers(to.pointwise("exp", {shifted})),
        total(reduced(to, "reduce_sum", powers, axes)) {}

  Result most;
  Result shifted;
  Result powers;
  Result total;
};

Result reduction(const Site& site, Result x, const Axes& axes) {
  TosaFunction& to = site.to;
  const std::string op = site.node.op();
  if (op == "ReduceMax" || op == "ReduceMin") return reduced(to, site.target, x, axes);
  x = widened(to, x);
  if (op == "ReduceMean") return mean(to, x, axes);
  if (op == "ReduceL1") x = to.pointwise("abs", {x});
  if (op == "ReduceL2" || op == "ReduceSumSquare") x = to.pointwise("mul", {x, x});
  if (op != "ReduceL2" && !op.starts_with("ReduceLog")) return reduced(to, site.target, x, axes);
  if (!is_float(x->element)) throw sw::Error("it is lowered for floats alone");
  if (op == "ReduceL2") return square_root(to, reduced(to, site.target, x, axes));
  if (op == "ReduceLogSum") return to.pointwise("log", {reduced(to, site.target, x, axes)});
  const Exponentials parts(to, x, axes);
  const Result is_infinite = to.pointwise("equal", {to.pointwise("abs", {parts.most}), to.like(HUGE_VAL, x)});
  return to.pointwise("select", {is_infinite, parts.most,
                                 to.pointwise("add", {to.pointwise("log", {parts.total}), parts.most})});
}

Axes axes_from(size_t first, size_t end) {
  const Integers axes = ascending(static_cast<int64_t>(first), static_cast<int64_t>(end - first));
  return {axes.begin(), axes.end()};
}

Results reduce(const Site& site) {
  const Result x = site.operands[0];
  Axes axes;
  for (const int64_t stated : x->rank() == 0 ? Integers{} : site.constants(1, "axes")) {
    if (std::ranges::count(axes, site.axis_at(stated)) == 0) axes.push_back(site.axis_at(stated));
  }
  if (axes.empty() && !site.flag("noop_with_empty_axes")) axes = axes_from(0, x->rank());
  return {site.to.reshape(site.to.cast(reduction(site, x, axes), x->element), site.output_shape())};
}

Result shares(TosaFunction& to, Result x, Axes axes, bool as_logarithms) {
  // The integer form looks for these ops with no reshape between them.
  if (x->name == "transpose") {
    for (size_t& axis : axes) axis = x->numbers[axis];
    return to.transpose(shares(to, x->operands[0], axes, as_logarithms), x->numbers);
  }
  const Exponentials parts(to, widened(to, x), axes);
  return to.cast(as_logarithms ? to.pointwise("sub", {parts.shifted, to.pointwise("log", {parts.total})})
                               : quotient(to, parts.powers, parts.total),
                 x->element);
}

Results softmax(const Site& site) {
  const Result x = site.operands[0];
  const bool flattens = site.opset() < 13;
  const size_t axis = site.axis(flattens ? 1 : -1);
  return {
      shares(site.to, x, axes_from(axis, flattens ? x->rank() : axis + 1), site.node.op() == "LogSoftmax")};
}

/// A vector, along the channels of `x`.
Result by_channel(TosaFunction& to, Result vector, Result x) {
  sw::Shape shape(x->rank(), 1);
  shape.at(1) = vector->shape.at(0);
  return to.reshape(widened(to, vector), shape);
}

/// The statistics are operands of a batch normalisation, and those of each plane in an instance's.
Results normalize(const Site& site) {
  TosaFunction& to = site.to;
  if (site.flag("training_mode") || site.node.outputs().size() > 1) throw sw::Error("it is training");
  const Result x = widened(to, site.operands[0]);
  if (x->rank() < 2 || site.operands[1]->rank() != 1) throw sw::Error("it has no axis of channels");
  const auto operand = [&](size_t index) { return by_channel(to, site.operands[index], x); };
  const Axes plane = axes_from(2, x->rank());
  const Result centred = to.pointwise("sub", {x, site.has(3) ? operand(3) : mean(to, x, plane)});
  const Result variance = site.has(4) ? operand(4) : mean(to, to.pointwise("mul", {centred, centred}), plane);
  const Result safe = to.pointwise("add", {variance, to.like(site.attribute("epsilon", 1e-5F), x)});
  const Result factor = to.pointwise("mul", {to.pointwise("rsqrt", {safe}), operand(1)});
  return {to.cast(to.pointwise("add", {to.pointwise("mul", {centred, factor}), operand(2)}),
                  site.operands[0]->element)};
}

Results normalize_length(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const bool squares = site.attribute<int64_t>("p", 2) == 2;
  const Result total =
      to.along("reduce_sum", widened(to, squares ? to.pointwise("mul", {x, x}) : to.pointwise("abs", {x})),
               site.axis(-1));
  const Result length = to.cast(squares ? square_root(to, total) : total, x->element);
  const Result zero = to.like(0, x);
  return {to.pointwise("select", {to.pointwise("equal", {length, zero}), zero, quotient(to, x, length)})};
}

/// `x` moved along an axis toward its end, or with a negative distance toward its start, with zeros let in.
Result shifted(TosaFunction& to, Result x, size_t axis, int64_t distance) {
  const int64_t count = to.fixed(x->shape[axis], "the length of its axis");
  Integers amounts(2 * x->rank());
  amounts[2 * axis + (distance < 0 ? 1 : 0)] = std::abs(distance);
  return to.cut(to.pad(x, amounts, 0), axis, std::max<int64_t>(-distance, 0), count);
}

Results normalize_locally(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = widened(to, site.operands[0]);
  const auto size = site.attribute<int64_t>("size", 1);
  const int64_t reach = to.fixed(x->shape.at(1), "the number of its channels") - 1;
  const Result squares = to.pointwise("mul", {x, x});
  Result total = squares;
  for (int64_t distance = -std::min(size / 2, reach); distance <= std::min((size - 1) / 2, reach);
       ++distance) {
    if (distance != 0) total = to.pointwise("add", {total, shifted(to, squares, 1, distance)});
  }
  const Result base =
      to.pointwise("add", {times(to, total, site.attribute("alpha", 1e-4F) / static_cast<double>(size)),
                           to.like(site.attribute("bias", 1.0F), x)});
  const Result factor = to.pointwise("pow", {base, to.like(-site.attribute("beta", 0.75F), x)});
  return {to.cast(to.pointwise("mul", {x, factor}), site.operands[0]->element)};
}

/// Each step doubles the length of the runs that are summed.
Results running_sum(const Site& site) {
  TosaFunction& to = site.to;
  const size_t axis = site.axis_at(site.constants(1, "axis").at(0));
  const int64_t way = site.flag("reverse") ? -1 : 1;
  Result x = widened(to, site.operands[0]);
  if (site.flag("exclusive")) x = shifted(to, x, axis, way);
  for (int64_t run = 1; run < to.fixed(x->shape[axis], "the length of its axis"); run *= 2)
    x = to.pointwise("add", {x, shifted(to, x, axis, way * run)});
  return {to.cast(x, site.operands[0]->element)};
}

/// `x` in an order whose greatest element is the one that is looked for.
Result ranked(const Site& site, bool seeks_least) {
  const auto quantised = site.quantiser.integers_of(site.operands[0]);
  const Result x = quantised && quantised->scales.size() == 1 ? quantised->integers : site.operands[0];
  return seeks_least ? site.to.pointwise(is_float(x->element) ? "negate" : "bitwise_not", {x}) : x;
}

/// The first place of the greatest element among the `candidates`. The axis stays.
Result first_greatest(TosaFunction& to, Result x, size_t axis, Result candidates) {
  const int64_t count = to.fixed(x->shape[axis], "the length of its axis");
  const Result left = to.pointwise("select", {candidates, x, to.like(lowest_of(x->element), x)});
  const Result is_best = to.pointwise(
      "logical_and", {candidates, to.pointwise("equal", {x, to.along("reduce_max", left, axis)})});
  const Result places = to.positions(count, axis, x->rank());
  return to.along("reduce_min",
                  to.pointwise("select", {is_best, places, to.like(static_cast<double>(count - 1), places)}),
                  axis);
}

/// The axis stays.
Result place_of_greatest(TosaFunction& to, Result x, size_t axis) {
  if (x->name == "transpose")
    return to.transpose(place_of_greatest(to, x->operands[0], x->numbers[axis]), x->numbers);
  if (x->element == int32) return first_greatest(to, x, axis, to.splat(1, boolean, 0));
  sw::Shape rest = x->shape;
  rest.erase(rest.begin() + static_cast<ptrdiff_t>(axis));
  sw::Shape kept = x->shape;
  kept[axis] = 1;
  return to.reshape(to.add({"argmax", {x}, "axis = " + std::to_string(axis) + " : i32", int32, rest}), kept);
}

Results extreme_place(const Site& site) {
  TosaFunction& to = site.to;
  const size_t axis = site.axis(0);
  const Result x = ranked(site, site.node.op() == "ArgMin");
  if (!site.flag("select_last_index"))
    return {to.reshape(place_of_greatest(to, x, axis), site.output_shape())};
  const Result from_back = place_of_greatest(to, to.along("reverse", x, axis), axis);
  const Result last = to.pointwise("sub", {size_as_data(to, x->shape[axis]), to.splat(1, int32, 0)});
  return {to.reshape(to.pointwise("sub", {last, from_back}), site.output_shape())};
}

Results hardmax(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const size_t axis = site.axis(site.opset() < 13 ? 1 : -1);
  if (site.opset() < 13 && axis + 1 != x->rank()) throw sw::Error("it is over several axes");
  const Result places = to.positions(to.fixed(x->shape[axis], "the length of its axis"), axis, x->rank());
  return {to.cast(to.pointwise("equal", {places, place_of_greatest(to, x, axis)}), x->element)};
}

/// TOSA cannot sort, so the best element that is left is taken `k` times.
Results top_k(const Site& site) {
  constexpr int64_t kMostPicks = 4096;
  TosaFunction& to = site.to;
  const size_t axis = site.axis(-1);
  const int64_t picks = to.fixed(site.output_shape()[axis], "its k");
  if (picks < 1 || picks > kMostPicks)
    throw sw::Error("its k must be from 1 to " + std::to_string(kMostPicks));
  const Result x = ranked(site, !site.flag("largest", true));
  const Result places = to.positions(to.fixed(x->shape[axis], "the length of its axis"), axis, x->rank());
  Result left = to.splat(1, boolean, 0);
  Results picked;
  while (std::ssize(picked) < picks) {
    picked.push_back(first_greatest(to, x, axis, left));
    left = to.pointwise(
        "logical_and", {left, to.pointwise("logical_not", {to.pointwise("equal", {places, picked.back()})})});
  }
  const Result indices = to.concat(picked, axis);
  return {gather_elements(to, site.operands[0], axis, indices), indices};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"ReduceSum", reduce, "reduce_sum"}, {"ReduceMean", reduce}, {"ReduceProd", reduce, "reduce_product"},
    {"ReduceMax", reduce, "reduce_max"}, {"ReduceMin", reduce, "reduce_min"},
    {"ReduceL1", reduce, "reduce_sum"}, {"ReduceL2", reduce, "reduce_sum"},
    {"ReduceSumSquare", reduce, "reduce_sum"}, {"ReduceLogSum", reduce, "reduce_sum"},
    {"ReduceLogSumExp", reduce}, {"Softmax", softmax}, {"LogSoftmax", softmax}, {"Hardmax", hardmax},
    {"BatchNormalization", normalize}, {"InstanceNormalization", normalize},
    {"LpNormalization", normalize_length}, {"LRN", normalize_locally}, {"CumSum", running_sum},
    {"ArgMax", extreme_place}, {"ArgMin", extreme_place}, {"TopK", top_k},
};
// clang-format on

}  // namespace

std::span<const Lowering> reduction_lowerings() { return kLowerings; }

}  // namespace shapewright::convert
