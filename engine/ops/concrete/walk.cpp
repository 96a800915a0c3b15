#include "engine/ops/concrete/walk.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/context.h"

namespace shapewright::eval {

int64_t volume(std::span<const int64_t> dims, size_t first, size_t last) {
  int64_t count = 1;
  for (size_t axis = first; axis < std::min(last, dims.size()); ++axis) {
    if (__builtin_mul_overflow(count, dims[axis], &count)) throw ExprOverflow();
  }
  return count;
}

Dims strides_of(std::span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

Dims broadcast_strides(std::span<const int64_t> dims, std::span<const int64_t> target,
                       std::span<const int64_t> own) {
  Dims strides(target.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= dims.size(); ++back) {
    const int64_t dim = dims[dims.size() - back];
    if (dim == 1) continue;
    if (back > target.size() || dim != target[target.size() - back]) {
      throw CannotRun{fmt::format("cannot broadcast {} to {}", to_string(Shape(dims.begin(), dims.end())),
                                  to_string(Shape(target.begin(), target.end())))};
    }
    strides[target.size() - back] = own.empty() ? stride : own[dims.size() - back];
    if (own.empty()) stride *= dim;
  }
  return strides;
}

int64_t offset_of(int64_t position, std::span<const int64_t> dims, std::span<const int64_t> strides) {
  int64_t offset = 0;
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis])
    offset += position % dims[axis] * strides[axis];
  return offset;
}

int64_t checked_index(int64_t index, int64_t extent, size_t axis) {
  if (index < -extent || index >= extent) {
    throw CannotRun{fmt::format("index {} is out of range for axis {} of length {}", index, axis, extent)};
  }
  return index < 0 ? index + extent : index;
}

Walk::Walk(std::span<const int64_t> dims, std::initializer_list<Dims> strides) {
  if (volume(dims) == 0) {
    rows_ = 0;
    return;
  }
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    Axis next{dims[axis]};
    for (size_t operand = 0; const Dims& of_operand : strides)
      next.strides.at(operand++) = of_operand.at(axis);
    const auto continues = [&](const Axis& inner) {
      return std::ranges::equal(next.strides, inner.strides,
                                [&](int64_t a, int64_t b) { return a == b * inner.extent; });
    };
    if (!outer_.empty() && continues(outer_.back())) {
      outer_.back().extent *= next.extent;
    } else {
      outer_.push_back(next);
    }
  }
  if (outer_.empty()) return;
  row_ = outer_.front();
  outer_.erase(outer_.begin());
  rows_ = volume(dims) / row_.extent;
}

Walk::Offsets Walk::start(int64_t row) const {
  Offsets offsets{};
  for (const Axis& axis : outer_) {
    const int64_t index = row % axis.extent;
    row /= axis.extent;
    for (size_t operand = 0; operand < offsets.size(); ++operand)
      offsets[operand] += index * axis.strides[operand];
  }
  return offsets;
}

}  // namespace shapewright::eval
