// The terms of ops that move elements.
#include <algorithm>

#include "engine/ops/movement/slice.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

void transpose(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const std::vector<size_t> order = op.permutation("perm", input->shape.size());
  Shape shape;
  for (const size_t axis : order) shape.push_back(input->shape[axis]);
  op.set_result(input->type, shape, [=](const Index& index) {
    Index source(index.size());
    for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = index[axis];
    return read(input, source);
  });
}

Index target(TermContext& op) {
  static_assert(kMostAxes == 5);
  return op.integers("shape", op.length("shape", {0, 1, 2, 3, 4, 5}), std::nullopt, 0);
}

void expand(TermContext& op) {
  const TensorRef input = op.input(0);
  const Shape shape = broadcast(op, input->shape, target(op));
  op.set_result(input->type, shape, [=](const Index& index) { return read_broadcast(input, shape, index); });
}

void tile(TermContext& op) {
  const TensorRef input = op.input(0);
  Shape shape = op.integers("repeats", input->shape.size(), std::nullopt, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= input->shape[axis];
  op.set_result(input->type, shape, [=](Index index) {
    for (size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = floor_mod(index[axis], input->shape[axis]);
    return read(input, index);
  });
}

/// The axes that are not of length 1.
std::vector<size_t> long_axes(const Shape& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Axes that both shapes start or end with keep their index, and only the others need division and remainder.
void reshape(TermContext& op) {
  const TensorRef input = op.input(0);
  const Shape shape = target(op);
  std::vector<size_t> from = long_axes(input->shape);
  std::vector<size_t> to = long_axes(shape);
  std::vector<std::pair<size_t, size_t>> kept;
  const auto same = [&](size_t old_axis, size_t new_axis) {
    return eq(input->shape[old_axis], shape[new_axis]);
  };
  for (; !from.empty() && !to.empty(); from.pop_back(), to.pop_back()) {
    const Expr is_same = same(from.back(), to.back());
    if (!(kept.empty() ? op.is_case(is_same) : op.proves(is_same))) break;
    kept.emplace_back(from.back(), to.back());
  }
  for (; !from.empty() && !to.empty() && same(from[0], to[0]) == 1;
       from.erase(from.begin()), to.erase(to.begin()))
    kept.emplace_back(from[0], to[0]);
  Expr given = 1;
  Expr wanted = 1;
  for (const size_t axis : from) given *= input->shape[axis];
  for (const size_t axis : to) wanted *= shape[axis];
  if (!op.proves(eq(given, wanted))) op.require(eq(product(input->shape), product(shape)));
  op.set_result(input->type, shape, [=](const Index& index) {
    Index source(input->shape.size(), 0);
    for (const auto& [old_axis, new_axis] : kept) source[old_axis] = index[new_axis];
    Expr offset = 0;
    for (const size_t axis : to) offset = offset * shape[axis] + index[axis];
    for (size_t at = from.size(); at-- > 0;) {
      const Expr extent = input->shape[from[at]];
      source[from[at]] = at == 0 ? offset : floor_mod(offset, extent);
      offset = floor_div(offset, extent);
    }
    return read(input, source);
  });
}

void unsqueeze(TermContext& op) {
  const TensorRef input = op.input(0);
  const size_t added = op.length("axes", {1, 2, 3, 4, 5});
  if (input->shape.size() + added > kMostAxes) throw CannotRun{"the rank is too high"};
  const std::vector<size_t> axes = op.axes("axes", input->shape.size() + added);
  if (axes.size() != added) throw CannotRun{"'axes' has the wrong length"};
  Shape shape = input->shape;
  for (const size_t axis : axes) shape.insert(shape.begin() + axis, 1);
  op.set_result(input->type, shape, [=](Index index) {
    std::for_each(axes.rbegin(), axes.rend(), [&](size_t axis) { index.erase(index.begin() + axis); });
    return read(input, index);
  });
}

void squeeze(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const size_t listed = op.length("axes", {1, 2, 3, 4, 5});
  const std::vector<size_t> axes = op.axes("axes", input->shape.size());
  if (axes.size() != listed) throw CannotRun{"'axes' has the wrong length"};
  Shape shape = input->shape;
  for (const size_t axis : axes) op.require(eq(shape[axis], 1));
  std::for_each(axes.rbegin(), axes.rend(), [&](size_t axis) { shape.erase(shape.begin() + axis); });
  op.set_result(input->type, shape, [=](Index index) {
    for (const size_t axis : axes) index.insert(index.begin() + axis, 0);
    return read(input, index);
  });
}

/// A node that lists its axes reads as one that pads the others by 0.
void restate_for_all_axes(TermContext& op, size_t rank) {
  const Item listed = op.take("axes");
  const Index* axes = std::get_if<Index>(&listed);
  if (!axes) return;
  const Index stated = op.integers("pads", 2 * axes->size(), std::nullopt, 0);
  Index pads(2 * rank, 0);
  std::vector<bool> is_listed(rank);
  for (size_t at = 0; at < axes->size(); ++at) {
    const size_t axis = OpContext::axis(known((*axes)[at]), rank);
    if (is_listed[axis]) throw CannotRun{"an axis is listed twice"};
    is_listed[axis] = true;
    pads[axis] = stated[at];
    pads[rank + axis] = stated[axes->size() + at];
  }
  op.restate("pads", pads);
}

/// In the modes that repeat elements of the input.
void pad_with_own(TermContext& op, const TensorRef& input, const Index& pads, const Shape& shape,
                  bool reflects) {
  op.take("value");
  const size_t rank = shape.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr extent = input->shape[axis];
    op.require(gt(extent, 0) || eq(shape[axis], extent));
    if (reflects)
      op.require((lt(pads[axis], extent) && lt(pads[rank + axis], extent)) || is_empty(input->shape));
  }
  op.set_result(input->type, shape, [=](Index index) {
    for (size_t axis = 0; axis < rank; ++axis) {
      const Expr place = index[axis] - pads[axis];
      const Expr last = input->shape[axis] - 1;
      index[axis] = reflects ? min(max(place, -place), 2 * last - place) : min(max(place, 0), last);
    }
    return read(input, index);
  });
}

/// Without cropping.
void pad(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const size_t rank = input->shape.size();
  const std::string mode = op.word("mode", {"constant", "reflect", "edge"});
  restate_for_all_axes(op, rank);
  const Index pads = op.integers("pads", 2 * rank, std::nullopt, 0);
  Shape shape = input->shape;
  for (size_t axis = 0; axis < rank; ++axis) shape[axis] += pads[axis] + pads[rank + axis];
  if (mode != "constant") return pad_with_own(op, input, pads, shape, mode == "reflect");
  const TensorRef fill = op.real("value", input->type, 0);
  op.set_result(input->type, shape, [=](Index index) {
    Expr is_inside = 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      index[axis] -= pads[axis];
      const Expr is_whole = eq(pads[axis], 0) && eq(pads[rank + axis], 0);
      is_inside = is_inside && (is_whole || (ge(index[axis], 0) && lt(index[axis], input->shape[axis])));
    }
    return either(is_inside, read(input, index), read(fill, {}));
  });
}

/// With steps of 1.
void slice(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const std::vector<size_t> axes =
      op.some_axes("axes", op.length("axes", {1, 2, 3, 4, 5}), input->shape.size());
  Index starts = op.integers("starts", axes.size(), std::nullopt, kInt64Min);
  const Index ends = op.integers("ends", axes.size(), std::nullopt, kInt64Min);
  op.only_default("steps", Index(axes.size(), 1));
  Shape shape = input->shape;
  for (size_t at = 0; at < axes.size(); ++at) {
    Expr& extent = shape[axes[at]];
    const bool is_within = op.proves(le(0, starts[at]) && le(starts[at], ends[at]) && le(ends[at], extent));
    const Window window = is_within ? Window{starts[at], ends[at] - starts[at], 1}
                                    : clamp_bounds(extent, {starts[at], ends[at], 1});
    starts[at] = window.start;
    extent = window.count;
  }
  op.set_result(input->type, shape, [=](Index index) {
    for (size_t at = 0; at < axes.size(); ++at) index[axes[at]] += starts[at];
    return read(input, index);
  });
}

ElementTerm read_joined(std::span<const TensorRef> parts, size_t axis, Index index) {
  ElementTerm first = read(parts[0], index);
  if (parts.size() == 1) return first;
  index[axis] -= parts[0]->shape[axis];
  return either(lt(index[axis], 0), std::move(first), read_joined(parts.subspan(1), axis, index));
}

void concat(TermContext& op) {
  std::vector<TensorRef> parts{op.input(0, 0, 1, kMostAxes)};
  Shape shape = parts[0]->shape;
  const size_t rank = shape.size();
  const size_t axis = op.axis("axis", rank, 0);
  while (op.has_input(parts.size())) {
    const Shape& next = parts.emplace_back(op.input(parts.size(), parts[0]->type, rank, rank))->shape;
    for (size_t other = 0; other < rank; ++other)
      op.require(other == axis ? 1 : eq(next[other], shape[other]));
    shape[axis] += next[axis];
  }
  op.set_result(parts[0]->type, shape, [=](const Index& index) { return read_joined(parts, axis, index); });
}

}  // namespace

std::span<const OpTerm> movement_terms() {
  using enum OpTerm::Meaning;
  using enum OpTerm::Form;
  static constexpr OpTerm kTerms[] = {
      {"Transpose", transpose, any_type},
      {"Expand", expand, any_type, plain, 8, {{{"shape", 1}}}},
      {"Tile", tile, any_type, plain, 6, {{{"repeats", 1}}}},
      {"Reshape", reshape, any_type, reshaping, 5, {{{"shape", 1}}}},
      {"Slice", slice, any_type, plain, 10, {{{"starts", 1}, {"ends", 2}, {"axes", 3}, {"steps", 4}}}},
      {"Concat", concat, any_type, plain, 4},
      {"Unsqueeze", unsqueeze, any_type, plain, 1, {{{"axes", 1, 13}}}},
      {"Squeeze", squeeze, any_type, plain, 1, {{{"axes", 1, 13}}}},
      {"Pad", pad, any_type, plain, 2, {{{"pads", 1, 11}, {"value", 2, 11}, {"axes", 3, 18}}}},
  };
  return kTerms;
}

}  // namespace shapewright::terms
