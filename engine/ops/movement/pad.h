// The parameters of `Pad` at any opset, for its definition and its kernels.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

/// A negative amount crops, and cropping comes first: the other modes draw on what is left.
struct PadAmounts {
  Expr before = 0;
  Expr after = 0;
};

PadMode pad_mode(const OpContext& op);
/// One for each axis of input 0. Undetermined if the axes are not constant or the amounts cannot be counted.
std::vector<PadAmounts> pad_amounts(const OpContext& op);

/// The index that position `index` of a padded axis of length `extent` reads; nothing for the constant, and
/// where there is nothing to draw on. A reflection that is wider than the axis goes back and forth.
std::optional<int64_t> pad_source(int64_t index, int64_t extent, int64_t before, int64_t after, PadMode mode);

}  // namespace shapewright
