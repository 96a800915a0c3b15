// Row-major layout: strides, and loops over a shape that allocate nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace shapewright::eval {

using Dims = std::vector<int64_t>;

/// The product of `dims[first]` up to but not including `dims[last]`.
int64_t volume(std::span<const int64_t> dims, size_t first = 0, size_t last = SIZE_MAX);
Dims strides_of(std::span<const int64_t> dims);
/// The strides by which a tensor of `dims` is read as one of `target`. CannotRun unless it broadcasts.
/// `own` are its strides, if it is not dense.
Dims broadcast_strides(std::span<const int64_t> dims, std::span<const int64_t> target,
                       std::span<const int64_t> own = {});
/// The offset under `strides` of the element that is at `position` in row-major order.
int64_t offset_of(int64_t position, std::span<const int64_t> dims, std::span<const int64_t> strides);

/// `index` counted from 0. CannotRun unless it is in [-extent, extent).
int64_t checked_index(int64_t index, int64_t extent, size_t axis);

/// A tensor seen as [outer, extent, inner]: `outer * inner` lines of `extent` elements, `inner` apart.
struct Lines {
  Lines(std::span<const int64_t> dims, size_t axis)
      : outer(volume(dims, 0, axis)), extent(dims[axis]), inner(volume(dims, axis + 1)) {}
  int64_t count() const { return outer * inner; }
  /// The offset of a line's first element.
  int64_t start(int64_t line) const { return start(line, extent); }
  /// The same in a tensor that differs only in its extent.
  int64_t start(int64_t line, int64_t other_extent) const {
    return line / inner * other_extent * inner + line % inner;
  }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

/// Visits the positions of a shape in order, with an offset into each of up to three strided operands.
class Walk {
 public:
  using Offsets = std::array<int64_t, 3>;

  Walk(std::span<const int64_t> dims, std::initializer_list<Dims> strides);

  // The positions form `rows` rows of `length`, along which each offset grows by its step.
  int64_t rows() const { return rows_; }
  int64_t length() const { return row_.extent; }
  const Offsets& steps() const { return row_.strides; }
  Offsets start(int64_t row) const;

  /// Calls `visit(position, offsets)`.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t row = 0, position = 0; row < rows_; ++row) {
      Offsets at = start(row);
      for (int64_t column = 0; column < row_.extent; ++column) {
        visit(position++, at);
        at = {at[0] + row_.strides[0], at[1] + row_.strides[1], at[2] + row_.strides[2]};
      }
    }
  }

 private:
  struct Axis {
    int64_t extent = 1;
    Offsets strides{};
  };
  Axis row_;
  std::vector<Axis> outer_;  // innermost first
  int64_t rows_ = 1;
};

/// Copies `count` elements of `width` bytes. The common single widths become one move.
inline void copy_elements(std::byte* to, const std::byte* from, int64_t width, int64_t count = 1) {
  switch (width * count) {
    case 0: break;  // an empty tensor's pointer may be null
    case 1: *to = *from; break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, static_cast<size_t>(width * count));
  }
}

}  // namespace shapewright::eval
