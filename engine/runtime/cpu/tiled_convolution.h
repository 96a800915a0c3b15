// Cuts a convolution into bands of an image and groups of filters, each of which is one call of oneDNN.
#pragma once

#include "engine/ops/spatial/sliding_window.h"
#include "engine/runtime/cpu/product.h"

namespace shapewright::exec {

/// What `IntegerCorrection` needs. All are dense, and int32 but for the image's zero point.
struct IntegerTerms {
  std::optional<View> zero;
  std::optional<View> column_sums;
  std::optional<View> column_zeros;
  std::optional<View> row_sums;
};

/// Of one to three axes. The padding is zeros.
struct Convolution {
  /// `[batch, channels, extents...]`, in float32 or uint8.
  View image;
  WindowAxes axes;
  int64_t groups;
  int64_t filter_count;
  /// `arrange` makes them `[filters, channels of a group, taps...]`. With an image of uint8 they are int8, or
  /// uint8 that count for 128 less.
  Binding* filters;
  Arrangement arrange;
  /// Dense, and of the result's type.
  std::optional<View> bias = std::nullopt;
  /// For an image of floats: what is subtracted from all filters, or from each.
  Binding* zeros = nullptr;
  IntegerTerms terms = {};
  /// Tells the convolutions of one node apart.
  std::string name = {};
};

/// The result in float32 or int32, with its channels last in memory.
View add_tiled_convolution(Lowering& node, Convolution convolution);

}  // namespace shapewright::exec
