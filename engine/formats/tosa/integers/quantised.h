// Integers that stand for floats, and `rescale`, which takes them to another scale.
#pragma once

#include "engine/formats/tosa/function.h"

namespace shapewright::convert {

/// Each element stands for `(element - zero) * scale`.
struct Quantised {
  /// The scale of the element at a place in row-major order.
  double scale_at(size_t place) const { return scales[place / run % scales.size()]; }

  Result integers;
  /// One, or one for each channel.
  std::vector<double> scales;
  int64_t zero = 0;
  /// How many elements in a row are of one channel.
  size_t run = 1;
  /// Of a mean: what the scale is still to be divided by. LiteRT divides the multiplier, not the scale.
  int64_t divisor = 1;
  /// Most of LiteRT's kernels round twice as they rescale. It counts only in a function that follows them.
  bool rounds_twice = true;
};

/// The integers that a `QuantizeLinear` makes.
struct Levels {
  /// Rounded to the nearest, and clamped.
  int64_t level_of(double value) const;
  auto operator<=>(const Levels&) const = default;

  sw::ElementType element;
  double scale;
  int64_t zero;
};

/// Whether TOSA's ops can take `zero` as the zero point of that type.
bool takes_zero(sw::ElementType element, int64_t zero);

/// The integers less their zero point, as int32.
Result centred(TosaFunction& to, const Quantised& x);

/// Null if the ratio of the scales is past what `rescale` takes. Channels must be on the last axis.
Result rescale(TosaFunction& to, const Quantised& x, const Levels& levels);

/// What `rescale` gives for one integer, already centred, when it rounds twice.
int64_t rescaled(int64_t value, double scale, const Levels& levels);

/// LiteRT's hard swish of one integer of 8 bits, already centred. Nothing for scales that it does not take.
std::optional<int64_t> hard_swish(int64_t value, double scale, const Levels& levels);

/// An unsigned argument or result has its own bits. This converts them to or from the way in which the
/// function holds the type.
Result at_border(TosaFunction& to, Result value, bool is_argument);

}  // namespace shapewright::convert
