// What each kind of slice picks of one axis. `Size` is `Expr` in the ops' definitions, and a plain number
// with the same operators in the GPU's kernel. The functions are constexpr so that nvcc compiles them for the
// device.
#pragma once

#include <cstdint>

namespace shapewright {

/// The indices `start + i * step` for `i` in [0, count). If `count` is 0, `start` has no meaning.
template <class Size>
struct WindowOf {
  Size start;
  Size count;
  Size step;
  bool operator==(const WindowOf&) const = default;
};

/// A dynamic slice's bounds on one axis.
template <class Size>
struct BoundsOf {
  Size start;
  Size end;
  Size step;
  bool operator==(const BoundsOf&) const = default;
};

enum class SliceDialect : uint8_t {
  onnx,   // as ONNX Runtime runs it
  numpy,  // and TensorFlow. kInt64Min or kInt64Max is an absent bound
};

/// An axis of length `extent`.
template <class Size>
class SlicedAxis {
 public:
  using Window = WindowOf<Size>;
  using Bounds = BoundsOf<Size>;

  constexpr explicit SlicedAxis(Size extent) : extent_(extent) {}

  /// The step is not 0.
  constexpr Window clamped(const Bounds& bounds, SliceDialect dialect) const {
    const Size is_forward = gt(bounds.step, 0);
    if (is_forward == 1) return forward(bounds, dialect);
    const Window down = backward(bounds, dialect);
    if (is_forward == 0) return down;
    const Window up = forward(bounds, dialect);
    return {select(is_forward, up.start, down.start), select(is_forward, up.count, down.count), bounds.step};
  }

  /// NumPy's `start:end:step`, where either bound may be left out. The step is not 0.
  constexpr Window range(Bounds bounds, bool has_open_start, bool has_open_end) const {
    // Not the ends of int64, which overflow once they are under a condition.
    const Size is_forward = gt(bounds.step, 0);
    if (has_open_start) bounds.start = select(is_forward, 0, -1);
    if (has_open_end) bounds.end = select(is_forward, extent_, -extent_ - 1);
    return clamped(bounds, SliceDialect::numpy);
  }

  // These two clamp nothing. They call `require` with each condition that their operands must meet.

  template <class Require>
  constexpr Window single(Size index, const Require& require) const {
    require(ge(index, -extent_) && gt(extent_, index));
    return {index + select(gt(0, index), extent_, 0), 1, 1};
  }

  /// A size of -1 reaches the end.
  template <class Require>
  constexpr Window sized(Size begin, Size size, const Require& require) const {
    require(ge(begin, 0) && ge(extent_, begin));
    const Size rest = extent_ - begin;
    require(ge(size, -1) && ge(rest, size));
    return {begin, select(eq(size, -1), rest, size), 1};
  }

 private:
  // No axis is this long, so a constant beyond it is "past the end", and adding a length to it is safe.
  static constexpr int64_t kBeyondAnyAxis = int64_t{1} << 62;

  /// `bound` counted from the front and clamped to [low, high], where `high` is at most the extent.
  constexpr Size clamp(Size bound, Size low, Size high) const {
    if (bound.is_constant() && bound.offset() >= kBeyondAnyAxis) return high;
    if (bound.is_constant() && bound.offset() <= -kBeyondAnyAxis) return low;
    return select(ge(bound, 0), min(bound, high), max(bound + extent_, low));
  }

  static constexpr Size steps_in(Size distance, Size stride) {
    if (stride.is_constant() && stride.offset() >= kBeyondAnyAxis) return min(max(distance, 0), 1);
    return ceil_div(max(distance, 0), stride);
  }

  /// ONNX Runtime reads the greatest int32 or int64 as "no end", in either direction.
  static constexpr Size is_open_end(Size end, SliceDialect dialect) {
    return dialect == SliceDialect::onnx ? eq(end, INT32_MAX) || eq(end, INT64_MAX) : 0;
  }

  constexpr Window forward(const Bounds& bounds, SliceDialect dialect) const {
    const Size start = clamp(bounds.start, 0, extent_);
    // A computed end can be mistaken for an open one only on an axis of 2^31 elements or more.
    const bool open = bounds.end.is_constant() && is_open_end(bounds.end, dialect) == 1;
    const Size end = open ? extent_ : clamp(bounds.end, 0, extent_);
    return {start, steps_in(end - start, bounds.step), bounds.step};
  }

  constexpr Window backward(const Bounds& bounds, SliceDialect dialect) const {
    const Size last = extent_ - 1;
    const Size start = clamp(bounds.start, dialect == SliceDialect::onnx ? min(last, 0) : -1, last);
    const Size end = select(is_open_end(bounds.end, dialect), -1, clamp(bounds.end, -1, last));
    return {start, steps_in(start - end, bounds.step == INT64_MIN ? INT64_MAX : -bounds.step), bounds.step};
  }

  Size extent_;
};

}  // namespace shapewright
