// Gathers and scatters by a constant table of indices. What an element is can be said only place by place.
#pragma once

#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

/// Thrown by such a term for a position that is not a number.
struct NeedsPlace {
  Expr position;
};

/// Null unless the node is such, its indices are all in range, and it writes no place twice.
std::function<ElementTerm(const Index&)> table_term(const Node& node, std::span<Form* const> operands);

}  // namespace shapewright::proof
