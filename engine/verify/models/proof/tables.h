// Gathers and scatters by a constant table of indices. What an element is can be said only place by place.
#pragma once

#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

/// Thrown by such a term for a position that is not a number.
struct NeedsPlace {
  Expr position;
};

/// Of `position` on the first axes of a table. Throws NeedsPlace.
int64_t offset_of(std::span<const Expr> position, std::span<const int64_t> dims);

/// Null unless the node is such, its indices are all in range, and it writes no place twice.
std::function<ElementTerm(const Index&)> table_term(const Node& node, std::span<Form* const> operands);

}  // namespace shapewright::proof
