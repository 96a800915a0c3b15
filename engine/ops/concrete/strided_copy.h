// The one plain copy behind every op that only moves elements.
#pragma once

#include "engine/ops/concrete/operands.h"

namespace shapewright::eval {

/// Fills `output` from `input`, which is read from `offset` as a tensor of `dims` with these strides.
Body strided_copy(Operands& operands, size_t input, size_t output, const Dims& dims, const Dims& strides,
                  int64_t offset = 0);

/// The kernel of an op whose first output is a copy of its first input.
inline Body copy_input(Operands& operands) { return strided_copy(operands, 0, 0, {operands.count(0)}, {1}); }

/// The kernel of an op whose definition gives each output a Movement.
Body move_elements(Operands& operands);

}  // namespace shapewright::eval
