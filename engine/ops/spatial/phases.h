// A transposed convolution as a plain one. Along an axis of stride `s`, output `q * s + r` takes only the
// taps `r`, `r + s` and so on. So each phase `r` is a filter of its own, and their results are interleaved.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

struct Phases {
  /// For the `Conv`, which has the same groups. A filter's phases follow each other, the last axis fastest.
  Tensor weights;
  std::vector<int64_t> pads;
  /// For each spatial axis: its phases, and where the output starts once they are interleaved.
  std::vector<int64_t> strides;
  std::vector<int64_t> starts;

  /// How many filters one has become.
  int64_t count() const;
  /// `bias` with each entry as often.
  Tensor repeated(const Tensor& bias) const;
  /// Interleaving `axis` is to view the tensor in this shape, and swap the middle two. The last axis goes
  /// first. `convolved` is the shape that the `Conv` gives.
  Shape view(const Shape& convolved, size_t axis) const;
  Shape interleaved(const Shape& convolved) const;
};

/// Of a `ConvTranspose` with these weights. Nothing if it has dilations, an `output_shape`, or pads that are
/// not constants.
std::optional<Phases> phases_of(OpContext& op, const Tensor& weights);

}  // namespace shapewright
