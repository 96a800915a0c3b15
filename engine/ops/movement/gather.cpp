// Ops that read or write at indices which are data: the Gather and Scatter families, and Trilu.
#include <fmt/core.h>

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

/// A computed index into an axis of at most this length becomes a conditional.
constexpr int64_t kLongestChoice = 8;

template <class T>
std::vector<T> part(const std::vector<T>& list, size_t begin, size_t end = SIZE_MAX) {
  return {list.begin() + static_cast<ptrdiff_t>(begin),
          list.begin() + static_cast<ptrdiff_t>(std::min(end, list.size()))};
}

template <class T>
std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Which of the indices in input 1 address one axis: every `stride`th, from `first` on.
struct Column {
  size_t first = 0;
  size_t stride = 1;
};

/// Requires that the indices lie on an axis of length `extent`, as far as they are stored or followed, or
/// else that `unchecked` holds.
void require_indices_within(OpContext& op, Expr extent, Column column = {}, Expr unchecked = 0) {
  int64_t least = 0;
  const auto fit = [&](int64_t place) {
    least = place == kInt64Max || place == kInt64Min ? kInt64Max : std::max({least, place + 1, -place});
  };
  const Contents* indices = op.contents(1);
  const Tensor* stored = op.node().input(1) ? op.node().input(1)->constant.get() : nullptr;
  if (indices) {
    for (size_t at = column.first; at < indices->size(); at += column.stride) {
      const Expr place = (*indices)[at].is_integer() ? (*indices)[at].numerator : 0;
      if (place.is_constant()) {
        fit(place.offset());
        continue;
      }
      op.require(unchecked || (lt(place, extent) && ge(place + extent, 0)), [&] {
        return fmt::format("index {} is outside an axis of length {}", to_string(place), to_string(extent));
      });
    }
  } else if (stored && !stored->external && is_integer(stored->element) && is_readable(stored->element)) {
    for (size_t at = column.first; std::cmp_less(at, stored->size()); at += column.stride)
      fit(stored->integer(static_cast<int64_t>(at)));
  } else if (op.has_shape(1)) {
    op.require(unchecked || gt(extent, 0) || is_empty(op.shape(1)),
               "it has indices into an axis of length 0");
  }
  op.require(unchecked || (least == kInt64Max ? 0 : ge(extent, least)), [&] {
    return fmt::format("its indices need an axis of length {}, not {}", least, to_string(extent));
  });
}

/// A constant index counted from the front, if it is in range.
std::optional<int64_t> fixed_place(const Element& index, int64_t extent) {
  const auto place = index.is_integer() ? index.numerator.constant() : std::nullopt;
  if (!place || *place < -extent || *place >= extent) return std::nullopt;
  return *place < 0 ? *place + extent : *place;
}

/// The element of `data` at `index`, whose entry on `axis` is `place` instead.
Element pick(const SmallTensor& data, Index index, size_t axis, const Element& place) {
  const int64_t extent = data.dims[axis];
  const auto at = [&](int64_t position) {
    index[axis] = position;
    return data.at(index);
  };
  if (const auto fixed = fixed_place(place, extent)) return at(*fixed);
  if (!place.is_integer() || extent == 0 || extent > kLongestChoice) return {};
  Element picked = at(extent - 1);
  for (int64_t position = extent - 2; position >= 0; --position) {
    const Expr here = eq(place.numerator, position) || eq(place.numerator, position - extent);
    picked = choose(Element::integer(here), at(position), picked);
  }
  return picked;
}

void gather(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& source = op.shape(0, 1, SIZE_MAX);
  const size_t axis = OpContext::axis(op.int_attribute("axis", 0), source.size());
  require_indices_within(op, source[axis]);
  const Shape shape = joined(joined(part(source, 0, axis), op.shape(1)), part(source, axis + 1));
  op.set_shape(0, shape);
  const auto data = small_input(op, 0);
  const auto indices = small_input(op, 1);
  if (!data || !indices) return;
  const size_t end = axis + indices->dims.size();
  fill_contents(op, shape, [&](const Index& index) {
    const Index read = joined(joined(part(index, 0, axis), {0}), part(index, end));
    return pick(*data, read, axis, indices->at(part(index, axis, end)));
  });
}

/// The axis of `GatherElements` or `ScatterElements`, and what both require of data and indices.
size_t elements_axis(OpContext& op) {
  const Shape& data = op.shape(0, 1, SIZE_MAX);
  const Shape& indices = op.shape(1, data.size(), data.size());
  const size_t axis = OpContext::axis(op.int_attribute("axis", 0), data.size());
  for (size_t other = 0; other < data.size(); ++other) {
    if (other == axis) continue;
    op.require(le(indices[other], data[other]), [&] {
      return fmt::format("indices {} exceed data {} on axis {}", to_string(indices), to_string(data), other);
    });
  }
  return axis;
}

void gather_elements(OpContext& op) {
  op.set_element(0, op.element(0));
  if (!op.has_shape(1)) return op.set_shape(0, op.fresh_shape(op.shape(0).size(), Freshness::unknown));
  op.set_shape(0, op.shape(1));
  if (!op.has_shape(0)) return;
  const size_t axis = elements_axis(op);
  require_indices_within(op, op.shape(0)[axis]);
  const auto data = small_input(op, 0);
  const auto indices = small_input(op, 1);
  if (!data || !indices) return;
  fill_contents(op, op.shape(1),
                [&](const Index& index) { return pick(*data, index, axis, indices->at(index)); });
}

/// How many axes of the data each row of the indices addresses, after `skipped` ones.
size_t index_depth(OpContext& op, size_t skipped) {
  const Shape& indices = op.shape(1, 1, SIZE_MAX);
  const auto depth = op.simplify(indices.back()).constant();
  if (!depth) throw Undetermined{fmt::format("its rank depends on {}", to_string(indices.back()))};
  if (static_cast<size_t>(*depth) + skipped > op.shape(0).size()) {
    throw CannotRun{fmt::format("indices {} address more axes than data {} has", to_string(indices),
                                to_string(op.shape(0)))};
  }
  return static_cast<size_t>(*depth);
}

/// `prefix` followed by the row `row` of `indices`, counted from the front, if that is constant and in range.
std::optional<Index> addressed(const SmallTensor& data, Index prefix, const SmallTensor& indices, Index row) {
  for (row.push_back(0); row.back() < indices.dims.back(); ++row.back()) {
    const auto place = fixed_place(indices.at(row), data.dims[prefix.size()]);
    if (!place) return std::nullopt;
    prefix.push_back(*place);
  }
  return prefix;
}

void gather_nd(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rows = op.shape(1, 1, SIZE_MAX).size() - 1;
  const auto batch = static_cast<size_t>(op.int_attribute("batch_dims", 0));
  if (batch > rows) throw CannotRun{"attribute 'batch_dims' must be less than the rank of the indices"};
  // ONNX Runtime lets the batch dimensions differ if the counts divide, and takes those of the indices.
  const size_t depth = index_depth(op, batch);
  const Shape shape = joined(part(op.shape(1), 0, rows), part(op.shape(0), batch + depth));
  for (size_t axis = 0; axis < depth; ++axis)
    require_indices_within(op, op.shape(0)[batch + axis], {axis, depth}, is_empty(shape));
  op.set_shape(0, shape);
  const auto data = small_input(op, 0);
  const auto indices = small_input(op, 1);
  if (!data || !indices || part(data->dims, 0, batch) != part(indices->dims, 0, batch)) return;
  fill_contents(op, shape, [&](const Index& index) {
    const auto read = addressed(*data, part(index, 0, batch), *indices, part(index, 0, rows));
    return read ? data->at(joined(*read, part(index, rows))) : Element{};
  });
}

/// Sets the contents of a scatter whose update at an index goes to `target` of that index.
void scatter_contents(OpContext& op,
                      const std::function<std::optional<Index>(
                          const SmallTensor& data, const SmallTensor& indices, const Index&)>& target) try {
  auto data = small_or_unknown_input(op, 0);
  const auto indices = small_input(op, 1);
  const auto updates = small_or_unknown_input(op, 2);
  if (!data || !indices || !updates) return;
  const std::string reduction = op.string_attribute("reduction", "none");
  const ElementArithmetic arithmetic(op, op.element(0));
  std::vector<bool> written(data->elements.size());
  bool followed = true;
  for_each_index(updates->dims, [&](const Index& index) {
    const auto place = target(*data, *indices, index);
    followed = followed && place;
    if (!place) return;
    const size_t position = data->position(*place);
    Element& element = data->elements[position];
    const Element& update = updates->at(index);
    // The order of two updates of one element is open, so it matters unless they are integers that combine.
    const bool races = written[position] && (reduction == "none" || is_float(op.element(0)));
    written[position] = true;
    element = races                 ? Element{}
              : reduction == "none" ? update
              : reduction == "add"  ? arithmetic.add(element, update)
              : reduction == "mul"  ? arithmetic.multiply(element, update)
              : reduction == "min"  ? minimum(element, update)
              : reduction == "max"  ? maximum(element, update)
                                    : Element{};
  });
  if (followed) fill_contents(op, op.shape(0), [&](const Index& index) { return data->at(index); });
} catch (const ExprOverflow&) {
  return;  // the contents are not followed
}

void scatter_elements(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(1) || !op.has_shape(2)) return;
  const size_t axis = elements_axis(op);
  require_shape(op, 2, op.shape(1));
  require_indices_within(op, op.shape(0)[axis]);
  scatter_contents(op, [&](const SmallTensor& data, const SmallTensor& indices, Index index) {
    const auto place = fixed_place(indices.at(index), data.dims[axis]);
    index[axis] = place.value_or(0);
    return place ? std::optional(index) : std::nullopt;
  });
}

void scatter_nd(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(1) || !op.has_shape(2) || !op.shape(1, 1, SIZE_MAX).back().is_constant()) return;
  const size_t rows = op.shape(1).size() - 1;
  const size_t depth = index_depth(op, 0);
  require_shape(op, 2, joined(part(op.shape(1), 0, rows), part(op.shape(0), depth)));
  for (size_t axis = 0; axis < depth; ++axis) require_indices_within(op, op.shape(0)[axis], {axis, depth});
  scatter_contents(op, [&](const SmallTensor& data, const SmallTensor& indices, const Index& index) {
    const auto front = addressed(data, {}, indices, part(index, 0, rows));
    return front ? std::optional(joined(*front, part(index, rows))) : std::nullopt;
  });
}

void trilu(OpContext& op) {
  like_first_input(op);
  const size_t rank = op.shape(0, 2, SIZE_MAX).size();
  const bool upper = op.int_attribute("upper", 1) != 0;
  const auto data = small_input(op, 0);
  if (!data) return;
  const auto diagonal = op.has_input(1) ? op.integers(1) : Shape{0};
  if (!diagonal || diagonal->size() != 1) return;
  fill_contents(op, op.shape(0), [&](const Index& index) {
    const Expr kept = (upper ? ge : le)(index[rank - 1] - index[rank - 2], diagonal->front());
    return choose(Element::integer(kept), data->at(index), Element::integer(0));
  });
}

}  // namespace

void add_gather_ops(OpRegistry& ops) {
  ops.add("Gather", gather);
  ops.add("GatherElements", gather_elements);
  ops.add("GatherND", gather_nd);
  ops.add_all({"Scatter", "ScatterElements"}, scatter_elements);
  ops.add("ScatterND", scatter_nd);
  ops.add("TensorScatter", like_first_input);
  ops.add("Trilu", trilu);
}

}  // namespace shapewright
