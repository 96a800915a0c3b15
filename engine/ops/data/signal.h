// The parameters of the Fourier transforms, for their kernels. Each throws Undetermined without their data.
#pragma once

#include "engine/ops/concrete/concrete_context.h"

namespace shapewright {

struct FourierForm {
  size_t axis;
  /// To which the signal is cut or padded.
  int64_t length;
  bool is_inverse;
};
FourierForm fourier_form(ConcreteContext& op);

/// Of `STFT`.
struct Framing {
  int64_t length;
  int64_t step;
  /// The numbers in a sample.
  int64_t parts;
};
Framing framing(ConcreteContext& op);

}  // namespace shapewright
