// Two elements over the reals. Their difference is a polynomial in the elements that they read, with
// coefficients that depend only on constants, and each of those is shown to vanish at every position.
#pragma once

#include "engine/verify/models/proof/sameness.h"

namespace shapewright::proof {

/// Whether the term's own op is one that a polynomial looks into.
bool is_arithmetic(const ElementTerm& term);
bool are_same_over_reals(Sameness& sameness, const ElementTerm& a, const ElementTerm& b);

}  // namespace shapewright::proof
