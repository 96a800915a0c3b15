// The terms of gathers and scatters. They cover only indices that count through a window, each place once and
// in order, so the window stands for the indices: it is given by parameters, and they are no operand.
#include <algorithm>

#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

size_t list_length(TermContext& op, const char* name) {
  static_assert(kMostAxes == 5);
  return op.length(name, {0, 1, 2, 3, 4, 5});
}

/// Its indices are `start`, `start + 1` and so on, in the shape `counts`.
void gather(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const size_t axis = op.axis("axis", input->shape.size(), 0);
  const Expr start = op.integer("start", std::nullopt, 0);
  const Index counts = op.integers("counts", list_length(op, "counts"), std::nullopt, 0);
  op.limit(le(start + product(counts), input->shape[axis]));
  Shape shape = input->shape;
  shape.insert(shape.erase(shape.begin() + axis), counts.begin(), counts.end());
  op.set_result(input->type, shape, [=](Index index) {
    Expr offset = 0;
    for (size_t at = 0; at < counts.size(); ++at) offset = offset * counts[at] + index[axis + at];
    const auto first = index.begin() + axis;
    index.insert(index.erase(first, first + counts.size()), start + offset);
    return read(input, index);
  });
}

/// The window is on the first axes. The result has further axes of length 1, at `extra_axes`.
void gather_window(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const size_t depth = list_length(op, "starts");
  const size_t added = list_length(op, "extra_axes");
  if (depth == 0 || depth > input->shape.size()) throw CannotRun{"'starts' has the wrong length"};
  if (input->shape.size() + added > kMostAxes) throw CannotRun{"the rank is too high"};
  const Index starts = op.integers("starts", depth, std::nullopt, 0);
  const Index counts = op.integers("counts", depth, std::nullopt, 0);
  const std::vector<size_t> extra = op.some_axes("extra_axes", added, depth + added);
  Shape shape = input->shape;
  for (size_t axis = 0; axis < depth; ++axis) {
    op.limit(le(starts[axis] + counts[axis], shape[axis]));
    shape[axis] = counts[axis];
  }
  for (const size_t axis : extra) shape.insert(shape.begin() + axis, 1);
  op.set_result(input->type, shape, [=](Index index) {
    std::for_each(extra.rbegin(), extra.rend(), [&](size_t axis) { index.erase(index.begin() + axis); });
    for (size_t axis = 0; axis < depth; ++axis) index[axis] += starts[axis];
    return read(input, index);
  });
}

/// The window is whole on the axes that it does not list.
void scatter_window(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  op.word("reduction", {"none"});
  const std::vector<size_t> axes = op.some_axes("axes", list_length(op, "axes"), input->shape.size());
  const Index starts = op.integers("starts", axes.size(), std::nullopt, 0);
  const Index counts = op.integers("counts", axes.size(), std::nullopt, 0);
  Shape window = input->shape;
  for (size_t at = 0; at < axes.size(); ++at) {
    op.limit(le(starts[at] + counts[at], window[axes[at]]));
    window[axes[at]] = counts[at];
  }
  const TensorRef updates = op.input(1, input->type, window);
  op.set_result(input->type, input->shape, [=](const Index& index) {
    Index inside = index;
    Expr is_inside = 1;
    for (size_t at = 0; at < axes.size(); ++at) {
      const Expr place = inside[axes[at]] -= starts[at];
      is_inside = is_inside && ge(place, 0) && lt(place, counts[at]);
    }
    return either(is_inside, read(updates, inside), read(input, index));
  });
}

}  // namespace

std::span<const OpTerm> index_terms() {
  static constexpr OpTerm kTerms[] = {
      {"Gather", gather, OpTerm::any_type, OpTerm::indexed},
      {"GatherND", gather_window, OpTerm::any_type, OpTerm::indexed, 11},
      {"ScatterND", scatter_window, OpTerm::any_type, OpTerm::indexed, 11},
  };
  return kTerms;
}

}  // namespace shapewright::terms
