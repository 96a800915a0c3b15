// Indices of elements, in a form in which they can be compared.
#pragma once

#include "engine/analysis/facts/progressions.h"

namespace shapewright {

/// An equal index without what Z3 would stall at. Broadcasting reads 0 on an axis of length 1, which is
/// mostly where the index is anyway; and a reshape takes `q * d + r` apart again.
Expr plain_index(Expr index, const Proves& proves);

}  // namespace shapewright
