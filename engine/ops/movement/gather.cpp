#include "engine/ops/movement/gather.h"

#include <fmt/core.h>

#include <utility>

#include "engine/ops/attributes.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// A computed index into an axis of at most this length becomes a conditional.
constexpr int64_t kLongestChoice = 8;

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
  const size_t axis = gather_axis(op);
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

Body gather_kernel(Operands& operands) {
  const size_t axis = gather_axis(operands.op);
  const Lines lines(operands.dims(0), axis);
  const auto data = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, size = lines.inner * operands.width(), count = operands.count(1),
          indices = operands.input<int64_t>(1)](const Buffers& buffers) {
    const std::byte* in = data(buffers);
    std::byte* out = output(buffers);
    for (int64_t outer = 0; outer < lines.outer; ++outer, in += lines.extent * size) {
      for (const int64_t index : std::span(indices(buffers), count)) {
        copy_elements(out, in + checked_index(index, lines.extent, axis) * size, size);
        out += size;
      }
    }
  };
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

void gather_nd(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rows = op.shape(1, 1, SIZE_MAX).size() - 1;
  const auto batch = gather_batch_axes(op);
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

template <Addressing (*Address)(Operands&)>
Body gather_by(Operands& operands) {
  const Addressing runs = Address(operands);
  const auto data = operands.raw_input(0);
  const auto output = operands.raw_output();
  return [=, size = runs.run_length * operands.width()](const Buffers& buffers) {
    runs.compute(buffers);
    const int64_t* offsets = runs.offsets(buffers);
    const std::byte* in = data(buffers);
    std::byte* out = output(buffers);
    for (int64_t run = 0; run < runs.count; ++run)
      copy_elements(out + run * size, in + offsets[run] * size, size);
  };
}

}  // namespace

size_t gather_axis(const OpContext& op) { return axis_attribute(op, 0, op.shape(0).size()); }
size_t gather_batch_axes(const OpContext& op) {
  return static_cast<size_t>(op.int_attribute("batch_dims", 0));
}

void require_indices_within(OpContext& op, Expr extent, Column column, Expr unchecked) {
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

std::optional<int64_t> fixed_place(const Element& index, int64_t extent) {
  const auto place = index.is_integer() ? index.numerator.constant() : std::nullopt;
  if (!place || *place < -extent || *place >= extent) return std::nullopt;
  return *place < 0 ? *place + extent : *place;
}

size_t elements_axis(OpContext& op) {
  const Shape& data = op.shape(0, 1, SIZE_MAX);
  const Shape& indices = op.shape(1, data.size(), data.size());
  const size_t axis = gather_axis(op);
  for (size_t other = 0; other < data.size(); ++other) {
    if (other == axis) continue;
    op.require(le(indices[other], data[other]), [&] {
      return fmt::format("indices {} exceed data {} on axis {}", to_string(indices), to_string(data), other);
    });
  }
  return axis;
}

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

std::optional<Index> addressed(const SmallTensor& data, Index prefix, const SmallTensor& indices, Index row) {
  for (row.push_back(0); row.back() < indices.dims.back(); ++row.back()) {
    const auto place = fixed_place(indices.at(row), data.dims[prefix.size()]);
    if (!place) return std::nullopt;
    prefix.push_back(*place);
  }
  return prefix;
}

Addressing by_element(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims index_dims = operands.dims(1);
  const size_t axis = elements_axis(operands.op);
  Dims strides = strides_of(dims);
  const int64_t stride = std::exchange(strides[axis], 0);
  const auto offsets = operands.scratch<int64_t>(volume(index_dims));
  return {
      volume(index_dims), 1, offsets,
      [=, walk = Walk(index_dims, {strides}), indices = operands.input<int64_t>(1)](const Buffers& buffers) {
        const int64_t* in = indices(buffers);
        int64_t* out = offsets(buffers);
        walk.for_each([&](int64_t index, const Walk::Offsets& at) {
          out[index] = at[0] + checked_index(in[index], dims[axis], axis) * stride;
        });
      }};
}

Addressing by_tuple(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims index_dims = operands.dims(1);
  const auto first = gather_batch_axes(operands.op);
  if (first >= index_dims.size() || first + index_dims.back() > dims.size()) {
    throw CannotRun{"its index tuples are longer than the rank of the data"};
  }
  const size_t last = first + index_dims.back();
  const int64_t count = volume(index_dims, 0, index_dims.size() - 1);
  const int64_t per_batch = volume(index_dims, first, index_dims.size() - 1);
  if (count > volume(dims, 0, first) * per_batch)
    throw CannotRun{"its indices have more batches than the data"};
  const auto offsets = operands.scratch<int64_t>(count);
  return {count, volume(dims, last), offsets,
          [=, indices = operands.input<int64_t>(1)](const Buffers& buffers) {
            const int64_t* in = indices(buffers);
            for (int64_t tuple = 0; tuple < count; ++tuple) {
              int64_t offset = tuple / per_batch;
              for (size_t axis = first; axis < last; ++axis)
                offset = offset * dims[axis] + checked_index(*in++, dims[axis], axis);
              offsets(buffers)[tuple] = offset;
            }
          }};
}

OpList gather_ops() {
  constexpr Trait kTraits = Trait::moves_elements | Trait::indexed;
  static constexpr Op kOps[] = {
      {"Gather", gather, gather_kernel, kTraits, Accepts::fixed_width},
      {"GatherElements", gather_elements, gather_by<by_element>, kTraits, Accepts::fixed_width},
      {"GatherND", gather_nd, gather_by<by_tuple>, kTraits, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright
