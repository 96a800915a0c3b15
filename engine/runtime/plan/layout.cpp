#include "engine/runtime/plan/layout.h"

#include <algorithm>
#include <numeric>

#include "engine/ops/concrete/walk.h"

namespace shapewright::exec {

int64_t element_count(std::span<const int64_t> dims) {
  uint64_t count = 1;  // unsigned: the other dimensions of an empty tensor may be of any size
  for (const int64_t dim : dims) count *= static_cast<uint64_t>(dim);
  return static_cast<int64_t>(count);
}

Layout Layout::dense(Dims dims, int64_t offset) {
  Dims strides(dims.size());
  int64_t stride = element_count(dims) == 0 ? 0 : 1;
  for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) strides[axis] = stride;
  return {std::move(dims), std::move(strides), offset};
}

bool Layout::is_dense() const {
  if (size() == 0) return true;
  int64_t stride = 1;
  for (size_t axis = rank(); axis-- > 0; stride *= dims[axis]) {
    if (dims[axis] != 1 && strides[axis] != stride) return false;
  }
  return true;
}

Layout Layout::dense_in(std::span<const size_t> order, Dims dims, int64_t offset) {
  Dims strides(dims.size());
  int64_t stride = element_count(dims) == 0 ? 0 : 1;
  for (size_t place = dims.size(); place-- > 0; stride *= dims[order[place]]) strides[order[place]] = stride;
  return {std::move(dims), std::move(strides), offset};
}

bool Layout::repeats() const {
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (dims[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

AxisOrder Layout::order() const {
  AxisOrder result(rank());
  std::iota(result.begin(), result.end(), 0);
  const auto moves = [&](size_t axis) { return dims[axis] > 1 && strides[axis] != 0; };
  for (size_t place = 0; place < rank(); ++place) {
    for (size_t later = place + 1; later < rank() && moves(place); ++later) {
      if (moves(later) && std::abs(strides[result[later]]) > std::abs(strides[result[place]]))
        std::swap(result[place], result[later]);
    }
  }
  return result;
}

Layout Layout::moved(std::span<const AxisMap> maps, Dims new_dims) const {
  if (element_count(new_dims) == 0) return dense(std::move(new_dims));
  Layout result{std::move(new_dims), Dims(maps.size()), offset};
  for (size_t axis = 0; axis < maps.size(); ++axis) {
    if (maps[axis].axis < 0) continue;
    const int64_t stride = strides[static_cast<size_t>(maps[axis].axis)];
    result.offset += maps[axis].start.offset() * stride;
    result.strides[axis] = result.dims[axis] == 1 ? 0 : maps[axis].step.offset() * stride;
  }
  return result;
}

std::optional<Layout> Layout::reshaped(Dims new_dims) const {
  if (is_dense()) return dense(std::move(new_dims), offset);
  // From the innermost axis out, each new axis takes its length from a run of evenly spaced elements.
  Dims new_strides(new_dims.size());
  size_t unread = rank();
  int64_t run = 1;
  int64_t stride = 0;
  for (size_t axis = new_dims.size(); axis-- > 0;) {
    while (run % new_dims[axis] != 0) {
      if (dims[--unread] == 1) continue;
      if (run == 1) stride = strides[unread];
      if (strides[unread] != stride * run) return std::nullopt;
      run *= dims[unread];
    }
    new_strides[axis] = stride;
    stride *= new_dims[axis];
    run /= new_dims[axis];
  }
  return Layout{std::move(new_dims), std::move(new_strides), offset};
}

Layout Layout::broadcast(Dims new_dims) const {
  Dims new_strides = eval::broadcast_strides(dims, new_dims, strides);
  return {std::move(new_dims), std::move(new_strides), offset};
}

Layout Layout::sliced(size_t axis, int64_t start, int64_t count, int64_t step) const {
  Layout result = *this;
  result.offset += count == 0 ? 0 : start * strides[axis];
  result.dims[axis] = count;
  result.strides[axis] *= step;
  return result;
}

Layout Layout::permuted(std::span<const size_t> order) const {
  Layout result = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    result.dims[axis] = dims[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

Layout Layout::swapped(size_t axis, size_t other) const {
  Layout result = *this;
  std::swap(result.dims[axis], result.dims[other]);
  std::swap(result.strides[axis], result.strides[other]);
  return result;
}

Layout Layout::with_last(const std::vector<bool>& is_last) const {
  std::vector<size_t> order(is_last.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) { return is_last[axis] ? 1 : 0; });
  return permuted(order);
}

Layout Layout::axes(size_t first, size_t last) const {
  const auto part = [&](const Dims& all) { return Dims(all.begin() + first, all.begin() + last); };
  return {part(dims), part(strides), offset};
}

}  // namespace shapewright::exec
